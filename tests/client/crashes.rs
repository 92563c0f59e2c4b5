//! Rounds of `kill -9` under mixed writes. `VALISE_KILL_ROUNDS` sets how many.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;

use crate::support::*;

const COUNTS: &str =
    "SELECT ?g ?mark (COUNT(*) AS ?n) { GRAPH ?g { ?s <urn:x:mark> ?mark } } GROUP BY ?g ?mark";

/// The state of one writer's folder: for each file name, its mark and whether it is public.
pub type FolderState = BTreeMap<String, (String, bool)>;

/// Returns the N-Triples for a mark, which starts with their count. The largest take many
/// transactions to load.
fn content_for(mark: &str) -> String {
    let line = |n| format!("<urn:x:{mark}/{n:0>400}> <urn:x:mark> \"{mark}\" .\n");
    (0..triple_count(mark)).map(line).collect()
}

fn triple_count(mark: &str) -> usize {
    mark.split('-').next().unwrap().parse().unwrap()
}

/// Creates a folder for each writer, and returns their paths and states.
pub fn create_folders(demo: &Client) -> [(String, FolderState); 3] {
    ["a", "b", "c"].map(|name| {
        let path = format!("rdf_sink/{name}/");
        demo.mkcol(&path).assert_status(201);
        (path, FolderState::new())
    })
}

/// Makes random writes until a server or its database is gone. The last write may or may not have
/// been committed, so this returns the folder's state both without and with it.
pub fn write_until_failure(
    clients: &[Client],
    path: &str,
    mut folder: FolderState,
    mut random: Rng,
) -> [FolderState; 2] {
    loop {
        let mut next = folder.clone();
        let (name, other) = (
            random.choice(folder.keys()),
            format!("{}.nt", random.u64(..)),
        );
        let mark = format!(
            "{}-{}",
            [1, 1, 20, 20, 20, 20, 3_000][random.usize(..7)],
            random.u64(..)
        );
        let client = random.choice(clients).unwrap();
        let mut client = client.with("Destination", &client.iri(&format!("{path}{other}")));
        if random.bool() {
            client = client.with("Prefer", "handling=lenient");
        }
        let (name, choice) = match name {
            Some(name) if folder.len() > 5 => (name, 0),
            Some(name) => (name, random.u8(..11)),
            None => (&other, 7),
        };
        let (mut target, mut body) = (format!("{path}{name}"), String::new());
        let method = match choice {
            0 => {
                next.remove(name);
                "DELETE"
            }
            1 | 2 => {
                // A copy has only the grants of its destination.
                next.insert(
                    other.clone(),
                    (folder[name].0.clone(), folder[name].1 && choice == 2),
                );
                next.retain(|key, _| choice == 1 || key != name);
                if choice == 1 { "COPY" } else { "MOVE" }
            }
            3 => {
                let is_public = !folder[name].1;
                next.get_mut(name).unwrap().1 = is_public;
                let mode = if is_public { PUBLIC } else { PRIVATE };
                body = property_update(
                    "set",
                    &format!("<V:virtpermissions>{mode}</V:virtpermissions>"),
                );
                "PROPPATCH"
            }
            4 | 8.. => {
                let (graph, mark) = (client.iri(&target), format!("1-{}", random.u64(..)));
                // The first writes the file anew, and the second makes a patch of a small one.
                let removal = match choice {
                    4 => format!("CLEAR GRAPH <{graph}>"),
                    _ => format!("DELETE WHERE {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}"),
                };
                body = format!(
                    "{removal}; INSERT DATA {{ GRAPH <{graph}> {{ {} }} }}",
                    content_for(&mark)
                );
                next.get_mut(name).unwrap().0 = mark;
                client = client.with("Content-Type", "application/sparql-update");
                target = "/sparql".to_owned();
                "POST"
            }
            _ => {
                let name = if choice == 5 { name } else { &other };
                (target, body) = (format!("{path}{name}"), content_for(&mark));
                next.entry(name.clone()).or_default().0 = mark;
                "PUT"
            }
        };
        match client.try_send(method, &target, body.as_bytes()) {
            Ok(response) if response.text().contains("the database is unavailable") => {
                return [folder, next];
            }
            Ok(response) => assert!(
                response.status < 300,
                "{method} {target}: {}",
                response.text()
            ),
            Err(_) => return [folder, next],
        }
        folder = next;
    }
}

fn read_folder(server: &TestServer, path: &str) -> FolderState {
    let demo = server.signed_in("demo");
    let file = |name: String| {
        let text = demo.get(&format!("{path}{name}")).assert_status(200).text();
        let mark = text.split('"').nth(1).unwrap().to_owned();
        assert!(text == content_for(&mark), "{name} is not whole");
        let is_public = server.anonymous().get(&format!("{path}{name}")).status == 200;
        (name, (mark, is_public))
    };
    demo.list(path).into_iter().map(file).collect()
}

/// Checks that each folder is in one of its `possible` states and that the graphs match it, and
/// stores that state in `folders`.
pub fn verify_folders(
    server: &TestServer,
    folders: &mut [(String, FolderState)],
    possible: &[[FolderState; 2]],
    round: usize,
) {
    let demo = server.signed_in("demo");
    for row in demo
        .with("Prefer", "wait=0, handling=lenient")
        .query(COUNTS)
        .rows()
    {
        let [_, mark, count] = Vec::from_iter(row.split(' '))[..] else {
            panic!("{row}")
        };
        assert_eq!(
            count,
            triple_count(mark).to_string(),
            "round {round}: {row}"
        );
    }
    let mut expected = [Vec::new(), Vec::new()];
    for ((path, folder), possible) in folders.iter_mut().zip(possible) {
        *folder = read_folder(server, path);
        assert!(
            possible.contains(folder),
            "round {round}: {folder:?} is not of {possible:?}"
        );
        for (name, (mark, is_public)) in folder {
            let row = format!("{}{name} {mark} {}", demo.iri(path), triple_count(mark));
            expected[1].extend(is_public.then(|| row.clone()));
            expected[0].push(row);
        }
    }
    assert_eq!(
        [demo.select(COUNTS), server.anonymous().select(COUNTS)],
        expected,
        "round {round}"
    );
    server.assert_undamaged();
}

#[test]
fn kill_9_loses_nothing_and_leaves_no_graph_half_loaded() {
    let rounds = env::var("VALISE_KILL_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    let mut server = TestServer::start_with(&["--history-days=0", "--blob-grace=1"]);
    let (demo, mut random) = (server.user("demo"), Rng::with_seed(9));
    let mut folders = create_folders(&demo);
    for round in 0..rounds {
        let demo = server.signed_in("demo");
        demo.get("").assert_status(200);
        let possible = thread::scope(|scope| {
            let writers = folders.each_ref().map(|(path, folder)| {
                let (demo, random) = (&demo, random.fork());
                scope.spawn(move || {
                    write_until_failure(std::slice::from_ref(demo), path, folder.clone(), random)
                })
            });
            thread::sleep(Duration::from_millis(random.u64(20..1_000)));
            server.kill();
            writers.map(|writer| writer.join().unwrap())
        });
        server.restart();

        verify_folders(&server, &mut folders, &possible, round);
        let rebuilt = server.start_from_backup();
        assert!(
            server.signed_in("demo").all_quads() == rebuilt.signed_in("demo").all_quads(),
            "round {round}"
        );
    }
    assert!(folders.iter().any(|(_, folder)| !folder.is_empty()));
}
