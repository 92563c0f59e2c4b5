//! A server whose data directory is a small disk of its own.

use std::fs;

use crate::support::*;

#[test]
#[ignore = "needs unshare and mount, and the right to use them"]
fn a_full_disk_gives_507_and_recovers() {
    let server = TestServer::start_prepared(&[], |data| {
        fs::create_dir(data).unwrap();
        let mut command = std::process::Command::new("unshare");
        let script = r#"mount -t tmpfs -o size=64m none "$0" && exec "$@""#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        command.arg(data).arg(valise().get_program());
        command
    });
    let admin = server.admin();
    let root = format!("/proc/{}/root", server.pid().as_raw_pid());
    let filler = format!("{root}{}/filler", server.data().display());
    admin
        .put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    admin.put("large", vec![0; 62 << 20]).assert_status(507);

    assert!(fs::write(&filler, vec![0; 64 << 20]).is_err());
    admin
        .put("rdf_sink/a.ttl", title_triple("B"))
        .assert_status(507)
        .assert_contains("the disk is full");
    let folders = (0..).map(|number| admin.mkcol(&format!("folder{number}")));
    let made = folders
        .take_while(|response| response.status == 201)
        .count();
    admin.mkcol("another").assert_status(507);
    let update = "INSERT DATA { GRAPH <urn:x:g> { <urn:x:a> dc:title 'C' } }";
    admin.update(update).assert_status(507);
    assert_eq!(admin.get("rdf_sink/a.ttl").text(), title_triple("A"));
    let titles = admin
        .with("Prefer", "wait=0")
        .query("SELECT ?t { ?s dc:title ?t }");
    assert_eq!(titles.rows(), ["A"]);

    // The catalog can now be written, and a large graph cannot.
    fs::File::options()
        .write(true)
        .open(&filler)
        .unwrap()
        .set_len(50 << 20)
        .unwrap();
    let long = String::from_iter(
        (0..1_500).map(|number| numbered_triples(1, &format!("{number:>20000}"))),
    );
    let lenient = admin.with("Prefer", "handling=lenient");
    lenient
        .put("rdf_sink/b.nt.gz", gzip(long))
        .assert_status(201);
    eventually("the log tells of it", || {
        (server.metric("errors_total") > 0).then_some(())
    });
    admin.mkcol("small-writes-go-on").assert_status(201);

    fs::remove_file(filler).unwrap();
    admin
        .put("rdf_sink/a.ttl", title_triple("B"))
        .assert_status(200);
    assert_eq!(admin.titles(), ["B"]);
    assert_eq!(
        admin.metadata_values("rdf_sink/b.nt.gz", "valise:triples"),
        ["1500"]
    );
    assert_eq!(
        admin
            .select("SELECT ?it { ?it rdfs:label ?name FILTER STRSTARTS(?name, 'folder') }")
            .len(),
        made
    );
}
