//! Extractors and mappings that operators and users add, and what happens when they misbehave.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Output;

use tempfile::TempDir;

use crate::support::*;

const TITLE: &str = "<http://purl.org/dc/elements/1.1/title>";
const MAPPING: &str = "<mapping xmlns='urn:valise:'>";

/// Creates a temporary folder whose `valise.toml` holds `text`.
pub fn config_folder(text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("valise.toml"), text).unwrap();
    folder
}

pub fn serve_with_config(config: &Path, flags: &[&str]) -> TestServer {
    let file = config.join("valise.toml");
    TestServer::start_with(&[&["--config", file.to_str().unwrap()], flags].concat())
}

fn command_in(folder: &Path, arguments: &str) -> Output {
    run(valise().current_dir(folder).args(arguments.split(' ')), "")
}

/// Returns the configuration of an extractor that runs `script` on files whose names start with
/// `name`.
pub fn script_extractor(name: &str, script: &str, more: &str) -> String {
    let command = format!("['sh', '-c', '''{script}''', 'sh', '{{url}}']");
    format!("[[extractor]]\nname = '{name}'\nurls = ['*/{name}*']\ncommand = {command}\n{more}\n")
}

fn set_mapping(client: &Client, folder: &str, name: &str) -> u16 {
    let response = client.proppatch(folder, "set", &format!("{MAPPING}{name}</mapping>"));
    match response.status {
        207 => response.property("mapping").0,
        status => status,
    }
}

#[test]
#[ignore = "needs xsltproc and awk"]
fn the_examples_work_and_xml_cannot_name_the_servers_files() {
    let server = serve_with_config(&project_path("examples/extractors"), &[]);
    let demo = server.user("demo");
    for name in ["sample.fasta", "sample.gpx", "sample.geojson"] {
        let content = fs::read(project_path("examples/extractors").join(name)).unwrap();
        demo.put(name, content).assert_status(201);
    }
    let places = "SELECT ?name ?lat { [] dc:title ?name ; geo:lat ?lat }";
    assert_eq!(
        demo.select(places),
        ["The \"upper\" hut 46.5", "Well 46.25"]
    );
    let sequences = "SELECT ?name { [] dc:title ?name ; schema:size 6 }";
    assert_eq!(demo.select(sequences), ["primer \"A\\1\""]);

    let secret = server.data().join("secret.txt");
    fs::write(&secret, "hidden").unwrap();
    let external_entity = format!(
        "<!DOCTYPE gpx [<!ENTITY e SYSTEM '{}'>]><gpx><wpt lat='1' lon='2'><name>x&e;</name></wpt></gpx>",
        secret.display()
    );
    demo.put("prying.gpx", external_entity).assert_status(201);
    assert!(!demo.titles().iter().any(|title| title.contains("hidden")));
}

#[test]
fn entries_run_in_order_until_one_stops() {
    let print_title = |what: &str| format!("echo \"<> {TITLE} \\\"{what}\\\" .\"");
    let config = config_folder(
        &[
            script_extractor(
                "both",
                &print_title("$GREETING ${1##*/}"),
                "continue = true\noptions.GREETING = 'hi'",
            ),
            script_extractor("only", &print_title("$(wc -c)"), ""),
            script_extractor("o", &print_title("too late"), ""),
            script_extractor("b", &print_title("off"), "enabled = false"),
            "[[extractor]]\nname = 'vcard'\nenabled = false".to_owned(),
        ]
        .concat(),
    );
    let server = serve_with_config(config.path(), &[]);
    let demo = server.user("demo");
    let page = "<title>Page</title>";
    demo.put("both.html", page).assert_status(201);
    demo.put("only.html", page).assert_status(201);
    let card = "BEGIN:VCARD\nVERSION:4.0\nFN:Front Desk\nEND:VCARD\n";
    demo.put("card", card).assert_status(201);
    assert_eq!(
        demo.metadata_values("both.html", "dc:title"),
        ["Page", "hi both.html"]
    );
    assert_eq!(demo.metadata_values("only.html", "dc:title"), ["19"]);
    let message = demo.metadata_values("card", "valise:message");
    assert_eq!(message, ["the extractor vcard is disabled"]);
    demo.move_to("both.html", "both2.html").assert_status(201);
    assert_eq!(
        demo.metadata_values("both2.html", "dc:title"),
        ["Page", "hi both2.html"]
    );

    let listed = command_in(config.path(), "extractors --config valise.toml");
    let listed = String::from_utf8(listed.stdout).unwrap();
    let rows = listed.lines().map(|line| {
        line.split_whitespace()
            .take(4)
            .collect::<Vec<_>>()
            .join(" ")
    });
    let rows: Vec<_> = rows.collect();
    assert_eq!(
        rows[1..3],
        ["both program on continue", "only program on stop"]
    );
    assert!(
        rows.contains(&"vcard built-in off stop".to_owned()),
        "{listed}"
    );
}

#[test]
fn a_misbehaving_program_fails_only_its_file() {
    let triple = format!("echo \"<> {TITLE} 1 .\"");
    let cases = [
        ("hang", format!("{triple}; sleep 600"), "time limit of 3 s"),
        (
            "linger",
            format!("{triple}; exec >&-; sleep 600"),
            "time limit of 3 s",
        ),
        ("crash", format!("{triple}; kill -SEGV $$"), "SIGSEGV"),
        (
            "refuse",
            "echo bad key $KEY >&2; exit 3".to_owned(),
            "3: bad key $KEY",
        ),
        (
            "flood",
            format!("while :; do {triple}; done"),
            "limit of 500 triples",
        ),
        (
            "babble",
            format!("{triple}; echo nonsense ."),
            "not Turtle, line 2",
        ),
    ];
    let entries = cases
        .iter()
        .map(|(name, text, _)| script_extractor(name, text, "keys.KEY = 's3cret'"));
    let settings = "extraction-timeout = 3\nextraction-triples = 500\n".to_owned();
    let config = config_folder(&(settings + &entries.collect::<String>()));
    let server = serve_with_config(config.path(), &[]);
    let demo = server.user("demo");
    for (name, _, cause) in cases {
        demo.put(name, "x").assert_status(201);
        let message = demo.metadata_values(name, "valise:message").concat();
        assert!(message.contains(cause), "{name}: {message}");
        assert_eq!(demo.metadata_values(name, "valise:status"), ["failed"]);
        assert_eq!(demo.get(name).text(), "x");
    }
    demo.put("fine.html", "<title>Fine</title>")
        .assert_status(201);
    assert_eq!(demo.titles(), ["Fine"]);
}

#[test]
#[ignore = "needs bash, and Linux 6.7 or later with Landlock"]
fn a_program_reaches_only_the_paths_and_the_network_that_it_is_given() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let attempts = format!(
        "try() {{ bash -c \"$2\" >/dev/null && echo \"<> {TITLE} \\\"$1\\\" .\"; true; }}
         try scratch \"touch $TMPDIR/a\"; try write \"touch a\"; try read \"cat valise.toml\"
         try connect \": >/dev/tcp/127.0.0.1/{port}\""
    );
    let given = "reads = ['valise.toml']\nnetwork = true";
    let config = config_folder(
        &(script_extractor("plain", &attempts, "") + &script_extractor("given", &attempts, given)),
    );
    let server = serve_with_config(config.path(), &[]);
    let demo = server.user("demo");
    demo.put("plain", "x").assert_status(201);
    demo.put("given", "x").assert_status(201);
    assert_eq!(demo.metadata_values("plain", "dc:title"), ["scratch"]);
    assert_eq!(
        demo.metadata_values("given", "dc:title"),
        ["connect", "read", "scratch"]
    );
}

#[test]
fn a_flag_overrules_a_variable_which_overrules_the_config_file() {
    let flood = format!("while :; do echo \"<> {TITLE} 1 .\"; done");
    let config = config_folder(&format!(
        "extraction-triples = 3\n{}",
        script_extractor("a", &flood, "")
    ));
    fs::write(config.path().join("a"), "x").unwrap();
    for (variable, flag, limit) in [
        (None, None, 3),
        (Some("4"), None, 4),
        (Some("4"), Some("5"), 5),
    ] {
        let mut extract = valise();
        extract
            .current_dir(config.path())
            .args(["extract", "--config", "valise.toml", "a"]);
        extract.envs(variable.map(|value| ("VALISE_EXTRACTION_TRIPLES", value)));
        extract.args(flag.map(|value| format!("--extraction-triples={value}")));
        let stderr = String::from_utf8(run(&mut extract, "").stderr).unwrap();
        assert!(
            stderr.contains(&format!("limit of {limit} triples")),
            "{stderr}"
        );
    }
}

#[test]
fn a_flood_of_long_values_is_stopped_by_its_size() {
    let flood =
        format!("v=$(printf %0100000d 1); while :; do echo \"<> {TITLE} \\\"$v\\\" .\"; done");
    let config = config_folder(&script_extractor("a", &flood, ""));
    fs::write(config.path().join("a"), "x").unwrap();
    let output = command_in(
        config.path(),
        "extract --config valise.toml --extraction-memory 32 a",
    );
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("metadata passed the limit of 32 MiB"),
        "{stderr}"
    );
}

#[test]
fn a_mistake_in_the_config_file_is_named_before_anything_runs() {
    let entry = "[[extractor]]\nname = 'x'\n";
    for (text, cause) in [
        (
            "lissten = '127.0.0.1:0'".to_owned(),
            "\"lissten\" is not a setting",
        ),
        ("listen = ".to_owned(), "line 1"),
        (format!("{entry}url = ['*']"), "unknown field `url`"),
        (
            format!("{entry}enabled = false"),
            "lists the built-in names",
        ),
        (
            format!("{entry}urls = ['*']"),
            "either `command` or `mapping`",
        ),
        (
            format!("{entry}urls = ['*']\ncommand = ['./gone']"),
            "no program ./gone",
        ),
        (
            format!("{entry}urls = ['*']\nmapping = 'gone.rq'"),
            "gone.rq",
        ),
    ] {
        let output = command_in(
            config_folder(&text).path(),
            "extractors --config valise.toml",
        );
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains(cause),
            "{text}: {stderr}"
        );
    }
}

#[test]
fn a_folders_files_follow_its_mapping() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mapping = |column| format!("CONSTRUCT {{ <> dc:title ?it }} {{ [] :{column} ?it }}");
    let table = "name,town\nNorth lab,Bath\n";
    for folder in ["labs", "labs/old"] {
        demo.mkcol(folder).assert_status(201);
    }
    demo.put("labs/old/a.csv", table).assert_status(201);
    demo.put("outside.csv", table).assert_status(201);
    assert_eq!(set_mapping(&demo, "labs", "map.rq"), 200);
    let message = demo.metadata_values("labs/old/a.csv", "valise:message");
    assert_eq!(message, ["the mapping map.rq: its folder has no such file"]);

    demo.put("labs/map.rq", mapping("name")).assert_status(201);
    assert_eq!(demo.titles(), ["North lab"]);
    demo.put("labs/map.rq.tmp", mapping("town"));
    demo.move_to("labs/map.rq.tmp", "labs/map.rq");
    assert_eq!(demo.titles(), ["Bath"]);
    demo.copy("labs", "copy").assert_status(201);
    assert_eq!(demo.metadata_values("copy/old/a.csv", "dc:title"), ["Bath"]);

    demo.put("labs/map.rq", "CONSTRUCT { <> dc:title }");
    let message = demo
        .metadata_values("labs/old/a.csv", "valise:message")
        .concat();
    assert!(
        message.contains("map.rq") && message.contains("line 1"),
        "{message}"
    );
    demo.put(
        "labs/map.rq",
        "CONSTRUCT { <> dcterms:extent 0 ; dc:title 'T' } {}",
    );
    assert_eq!(
        demo.metadata_values("labs/old/a.csv", "dcterms:extent"),
        ["25"]
    );
    assert_eq!(
        demo.metadata_values("labs/old/a.csv", "valise:status"),
        ["partial"]
    );

    demo.proppatch("labs", "remove", &format!("{MAPPING}</mapping>"));
    demo.move_to("copy/map.rq", "copy/map.old")
        .assert_status(201);
    assert_eq!(demo.titles(), NONE);
}

#[test]
fn only_the_owner_sets_a_mapping_and_only_to_a_file_in_the_folder() {
    let server = TestServer::start();
    let (demo, guest) = (server.user("demo"), server.user("guest"));
    demo.mkcol("shared").assert_status(201);
    demo.proppatch(
        "shared",
        "set",
        "<writers xmlns='urn:valise:'>guest</writers>",
    );
    let guest = guest.in_home_of("demo");
    guest.put("shared/map.rq", "").assert_status(201);
    assert_eq!(set_mapping(&guest, "shared", "map.rq"), 403);
    for name in ["../private.rq", "/DAV/home/demo/private.rq", "notes.txt"] {
        assert_eq!(set_mapping(&demo, "shared", name), 400, "{name}");
    }
}

#[test]
fn in_a_sink_a_mapping_takes_the_place_of_the_generic_rdf() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mapping = "CONSTRUCT { <> dc:title ?it } { <> key:name ?it }";
    demo.put("rdf_sink/map.rq", mapping).assert_status(201);
    assert_eq!(set_mapping(&demo, "rdf_sink", "map.rq"), 200);
    let response = demo.put("rdf_sink/a.json", r#"{"name": "A", "size": 1}"#);
    response.assert_contains("Loaded 1 triple");
    assert_eq!(demo.titles(), ["A"]);
    let response = demo.put("rdf_sink/b.json", r#"{"size": 1}"#);
    response.assert_contains("the mapping map.rq matched nothing");
    demo.put("rdf_sink/map.rq", "ASK {}");
    let response = demo.put("rdf_sink/c.json", "{}").assert_status(424);
    response.assert_contains("not a CONSTRUCT query");
}

#[test]
fn a_mapping_can_be_tried_with_no_server() {
    let folder = TempDir::new().unwrap();
    let mapping =
        "CONSTRUCT { ?cell dc:title ?text } { [] element:td ?cell . ?cell rdf:value ?text }";
    fs::write(folder.path().join("map.rq"), mapping).unwrap();
    for name in ["a", "b"] {
        let page = format!("<table><tr><td><b>{name}</b>\n  cell</table>");
        fs::write(folder.path().join(format!("{name}.html")), page).unwrap();
    }
    let output = command_in(
        folder.path(),
        "extract --format ntriples --mapping map.rq a.html b.html",
    );
    let printed = String::from_utf8(output.stdout).unwrap();
    let titles: Vec<_> = printed
        .lines()
        .filter_map(|line| line.split_once(TITLE))
        .collect();
    assert_eq!(
        [titles[0].1, titles[1].1],
        [" \"a cell\" .", " \"b cell\" ."]
    );
    assert_ne!(titles[0].0, titles[1].0);
}
