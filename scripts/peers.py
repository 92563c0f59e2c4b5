"""Starts the programs that Valise is compared with or uses, each on loopback in a folder of its own."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import Client, wait_until

PACKAGES = "/usr/share/virtuoso-opensource-7/vad"
# It is kept from calling out: no scheduler, no pings, and no cartridge that goes by URL.
BRIEFCASE = f"""
vad_install ('{PACKAGES}/rdf_mappers_dav.vad', 0);
update DB.DBA.SYS_RDF_MAPPERS set RM_ENABLED = 0 where RM_TYPE <> 'MIME';
update DB.DBA.RDF_META_CARTRIDGES set MC_ENABLED = 0;
vad_install ('{PACKAGES}/ods_framework_dav.vad', 0);
vad_install ('{PACKAGES}/ods_briefcase_dav.vad', 0);
delete from ODS.DBA.SVC_HOST;
select DB.DBA.ODS_CREATE_USER ('demo', 'demo', 'demo@example.org');
select DB.DBA.ODS_CREATE_NEW_APP_INST ('oDrive', 'Briefcase', 'demo', 1, 1);
delete from DB.DBA.HTTP_PATH where HP_LISTEN_HOST not in ('*ini*', '*sslini*');
checkpoint;
"""


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def serving(command: Sequence[str | Path], folder: Path, address: str) -> Iterator[None]:
    def listens() -> bool:
        assert process.poll() is None, (folder / "output").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(address.partition(":")[2]))) == 0

    with (folder / "output").open("w") as output:
        # Apache ends by signalling its whole process group.
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, start_new_session=True
        )
    try:
        wait_until(listens)
        yield
    finally:
        process.terminate()
        process.wait()


@contextmanager
def virtuoso(folder: Path, has_drive: bool = True) -> Iterator[tuple[str, Callable[[str], None]]]:
    """Gives its address, and a function that runs SQL. Setting its drive up takes about a minute."""
    address, sql_address = free_address(), free_address()
    plugins = next(Path("/usr/lib").glob("*/virtuoso-opensource-7/hosting"))
    (folder / "vsp").mkdir()
    (folder / "virtuoso.ini").write_text(f"""
[Database]
DatabaseFile = virtuoso.db
[Parameters]
ServerPort = {sql_address}
DisableUnixSocket = 1
CaseMode = 2
SchedulerInterval = 0
DirsAllowed = ., {PACKAGES}
VADInstallDir = {PACKAGES}/
NumberOfBuffers = 170000
MaxDirtyBuffers = 102000
MaxQueryMem = 2G
ThreadsPerQuery = 4
[HTTPServer]
ServerPort = {address}
ServerRoot = vsp
DavRoot = DAV
ServerThreads = 10
MaxKeepAlives = 10
HTTPThreadSize = 280000
Charset = UTF-8
[URIQA]
DefaultHost = {address}
[Plugins]
LoadPath = {plugins}
Load1 = plain, wikiv
Load2 = plain, mediawiki
Load3 = plain, creolewiki
""")

    def sql(statements: str) -> None:
        command = ["isql-vt", sql_address, "dba", "dba", "ERRORS=STDOUT"]
        said = subprocess.check_output(command, input=statements, text=True)
        assert "*** Error" not in said, said

    # It reads what was set up only when it starts.
    for is_set_up in (False, True) if has_drive else (True,):
        with serving(["virtuoso-t", "+foreground"], folder, sql_address):
            wait_until(lambda: " Server online at" in (folder / "output").read_text())
            if is_set_up:
                yield address, sql
            else:
                sql(BRIEFCASE)


@contextmanager
def apache(folder: Path) -> Iterator[str]:
    """With mod_dav, and no passwords."""
    address, modules = free_address(), ["mpm_event", "authz_core", "dav", "dav_fs"]
    (folder / "root/DAV/home/demo/Public").mkdir(parents=True)
    (folder / "httpd.conf").write_text(
        "".join(f"LoadModule {it}_module /usr/lib/apache2/modules/mod_{it}.so\n" for it in modules)
        + f"""
ServerRoot {folder}
ServerName 127.0.0.1
Listen {address}
PidFile pid
ErrorLog log
User www-data
Group www-data
DocumentRoot root
DavLockDB {folder}/locks
EnableSendfile On
MaxKeepAliveRequests 0
<Directory {folder}/root>
  Dav On
  Require all granted
</Directory>
"""
    )
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "www-data", folder], check=True)
    command = ["/usr/sbin/apache2", "-f", f"{folder}/httpd.conf", "-DFOREGROUND"]
    with serving(command, folder, address):
        yield address


@contextmanager
def oxigraph(folder: Path) -> Iterator[str]:
    address = free_address()
    command = ["oxigraph", "serve", "--location=store", "--timeout-s=30", "--bind", address]
    with serving(command, folder, address):
        yield address


@contextmanager
def postgresql(folder: Path) -> Iterator[str]:
    """Debian's, as it is set by default. Gives the URL of a database."""
    programs, address = max(Path("/usr/lib/postgresql").glob("*/bin")), free_address()
    user = []
    if os.geteuid() == 0:
        shutil.chown(folder, "nobody")
        user = ["setpriv", "--reuid=nobody"]
    create: list[str | Path] = [*user, programs / "initdb", "-D", "data", "-U", "valise", "-E", "UTF8"]
    subprocess.run(create, cwd=folder, capture_output=True, check=True)
    host, port = address.split(":")
    place = ["-h", host, "-p", port]
    with serving([*user, programs / "postgres", "-D", "data", "-k", "", *place], folder, address):
        wait_until(lambda: subprocess.call([programs / "pg_isready", "-q", *place]) == 0)
        yield f"postgres://valise@{address}/postgres"


@contextmanager
def seaweedfs(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the variables that make Valise use it."""
    keys = {"AWS_ACCESS_KEY_ID": "valise", "AWS_SECRET_ACCESS_KEY": "only-for-benchmarks"}
    parts = [it + kind for it in ("s3", "filer", "master", "volume") for kind in (".port", ".port.grpc")]
    addresses = {part: free_address() for part in parts}
    command = ["env", *(f"{name}={value}" for name, value in keys.items()), "weed", "server", "-s3"]
    command += ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1000", "-volume.max=20"]
    command += ["-volume.preStopSeconds=0", "-volume.minFreeSpace=0"]
    command += ["-filer.localSocket=filer.socket", "-s3.localSocket=s3.socket"]
    command += [f"-{part}={address.partition(':')[2]}" for part, address in addresses.items()]
    filer = addresses["filer.port"]
    with serving(command, folder, addresses["s3.port"]):
        # Storing a file makes the bucket, and shows that there is a volume for it.
        wait_until(lambda: Client(filer).succeeds("PUT", "/buckets/drive/first", bytes(9000)))
        endpoint = f"http://{addresses['s3.port']}"
        yield keys | {"AWS_ENDPOINT_URL": endpoint, "VALISE_BLOBS": "s3://drive/blobs"}
