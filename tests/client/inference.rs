//! `inference=IRI`, and Virtuoso's `OPTION (TRANSITIVE)`.

use crate::external::python;
use crate::support::*;

const PREFIXES: &str = "PREFIX : <x:> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#>\n";
const ONTOLOGY: &str = "
    :Cat rdfs:subClassOf :Pet . :Dog rdfs:subClassOf :Pet . :Pet rdfs:subClassOf :Animal . :Beast owl:equivalentClass :Animal .
    :mother rdfs:subPropertyOf :parent . :parent rdfs:subPropertyOf :ancestor ; owl:inverseOf :child .
    :ancestor a owl:TransitiveProperty . :friend a owl:SymmetricProperty .
    :owns rdfs:domain :Keeper ; rdfs:range :Pet . :name rdfs:range :Name ; owl:inverseOf :names .";
const DATA: &str = ":tom a :Cat, :Dog ; :mother :kit ; :name 'Tom' ; :friend :rex . :kit :parent :old . :ann :owns :rex .";

fn server_with_pets() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/ontology.ttl", [PREFIXES, ONTOLOGY].concat())
        .assert_status(201);
    demo.put("rdf_sink/pets.ttl", [PREFIXES, DATA].concat())
        .assert_status(201);
    (server, demo)
}

fn inferring(query: &str) -> String {
    format!("DEFINE input:inference \"/DAV/home/demo/rdf_sink/ontology.ttl\" {PREFIXES}{query}")
}

#[test]
fn each_kind_of_axiom_gives_each_conclusion_once() {
    let (_server, demo) = server_with_pets();
    for (pattern, rows) in [
        ("?x a :Beast", "x:rex, x:tom"),
        (":tom a ?x", "x:Animal, x:Beast, x:Cat, x:Dog, x:Pet"),
        ("?x a :Keeper", "x:ann"),
        ("?x a :Name", ""),
        ("?x :names []", ""),
        (":tom :ancestor ?x", "x:kit, x:old"),
        (":old :child ?x", "x:kit"),
        (":old :child+ ?x", "x:kit, x:tom"),
        (":rex :friend ?x", "x:tom"),
        (":tom ?x :kit", "x:ancestor, x:mother, x:parent"),
        (":rex !a ?x", "x:tom"),
        (":Cat rdfs:subClassOf ?x", "x:Animal, x:Beast, x:Pet"),
        ("VALUES ?x { :tom :tom :ann } ?x a :Pet", "x:tom, x:tom"),
        ("?x :friend [] FILTER NOT EXISTS { ?x a :Cat }", "x:rex"),
        ("{ SELECT (COUNT(*) AS ?x) { ?pet a :Animal } }", "2"),
        (
            "GRAPH ?g { ?x a :Keeper } FILTER STRENDS(STR(?g), 'pets.ttl')",
            "x:ann",
        ),
    ] {
        assert_eq!(
            demo.select(&inferring(&format!("SELECT ?x {{ {pattern} }}")))
                .join(", "),
            rows,
            "{pattern}"
        );
    }
    assert_eq!(
        demo.select(&format!("{PREFIXES}SELECT ?x {{ ?x a :Beast }}")),
        NONE
    );
    let fields = form(&[
        (
            "query",
            "SELECT ?x FROM </DAV/home/demo/rdf_sink/pets.ttl> { ?x a <x:Pet> } ORDER BY ?x",
        ),
        ("inference", &demo.iri("rdf_sink/")),
    ]);
    assert_eq!(
        demo.get(&format!("/sparql?{fields}")).rows(),
        ["x:rex", "x:tom"]
    );
}

#[test]
fn a_plain_hierarchy_gives_an_instance_of_two_subclasses_once() {
    let (_server, demo) = server_with_pets();
    demo.put(
        "rdf_sink/ontology.ttl",
        [
            PREFIXES,
            ":Cat rdfs:subClassOf :Pet . :Dog rdfs:subClassOf :Pet .",
        ]
        .concat(),
    )
    .assert_status(200);
    for pattern in [
        "?x a :Pet",
        "GRAPH ?g { ?x a :Pet }",
        "?x :name [] ; a :Pet",
        "?x :name [] . :tom a :Pet",
    ] {
        assert_eq!(
            demo.select(&inferring(&format!("SELECT ?x {{ {pattern} }}"))),
            ["x:tom"],
            "{pattern}"
        );
    }
}

#[test]
fn no_conclusion_rests_on_what_the_caller_cannot_read() {
    let (server, demo) = server_with_pets();
    let visitor = server.anonymous();
    demo.put(
        "rdf_sink/open.ttl",
        [PREFIXES, ":cub :mother :tom . :old :ancestor :eve ."].concat(),
    )
    .assert_status(201);
    demo.set_mode("rdf_sink/open.ttl", PUBLIC);
    let query = inferring("SELECT ?x { :cub :ancestor ?x }");
    assert_eq!(demo.select(&query), ["x:eve", "x:kit", "x:old", "x:tom"]);

    let hidden = visitor.query(&query).assert_status(400).text();
    let missing = visitor
        .query(&query.replace("ontology", "absent"))
        .assert_status(400)
        .text();
    assert_eq!(hidden.replace("ontology.ttl", "absent.ttl"), missing);

    demo.query(&query.replace("ontology", "open"))
        .assert_status(400)
        .assert_contains("has no axiom");

    demo.set_mode("rdf_sink/ontology.ttl", PUBLIC);
    assert_eq!(visitor.select(&query), ["x:tom"]);
    assert_eq!(
        visitor.select(&inferring("SELECT ?x { ?x a :Animal }")),
        NONE
    );
}

#[test]
fn a_stranger_cannot_describe_a_file_by_naming_it_as_an_object() {
    let (server, demo) = server_with_pets();
    let stranger = server.user("eve");
    let (file, own) = (demo.iri("rdf_sink/pets.ttl"), stranger.iri("Public"));
    let claims = format!(
        "{PREFIXES} :eve :owns <{file}>, <{own}>, :fox ; :friend <{file}> ; :parent <{file}> ."
    );
    stranger
        .put("rdf_sink/claims.ttl", claims)
        .assert_status(201);
    stranger.set_mode("rdf_sink/claims.ttl", PUBLIC);
    let ask = |client: &Client, pattern: &str| {
        client.select(&inferring(&format!(
            "SELECT (COUNT(*) AS ?n) {{ {pattern} }}"
        )))
    };
    for conclusion in [
        "a :Pet",
        "a :Animal",
        ":friend :eve",
        ":child :eve",
        "?p :eve",
    ] {
        assert_eq!(
            ask(&demo, &format!("<{file}> {conclusion}")),
            ["0"],
            "{conclusion}"
        );
    }
    let in_her_file = format!(
        "GRAPH <{}> {{ <{file}> a :Pet }}",
        stranger.iri("rdf_sink/claims.ttl")
    );
    for pattern in [
        format!(":eve :owns <{file}>"),
        format!("<{own}> a :Pet"),
        ":fox a :Pet".to_owned(),
        in_her_file,
    ] {
        assert_eq!(ask(&demo, &pattern), ["1"], "{pattern}");
    }
}

#[test]
fn an_anonymous_inverse_is_no_predicate() {
    let (_server, demo) = server_with_pets();
    demo.put(
        "rdf_sink/ontology.ttl",
        [
            PREFIXES,
            ":owns rdfs:subPropertyOf [ owl:inverseOf :owner ] .",
        ]
        .concat(),
    )
    .assert_status(200);
    assert_eq!(
        demo.select(&inferring("SELECT ?p { :ann ?p :rex }")),
        ["x:owns"]
    );
    assert_eq!(
        demo.select(&inferring("SELECT ?p { :rex ?p :ann }")),
        ["x:owner"]
    );
}

#[test]
fn an_update_can_store_conclusions_and_sees_its_own_axioms() {
    let (_server, demo) = server_with_pets();
    let update = "INSERT DATA { GRAPH </DAV/home/demo/rdf_sink/ontology.ttl> { :Keeper rdfs:subClassOf :Beast } } ;
        INSERT { GRAPH </DAV/home/demo/rdf_sink/out.ttl> { ?x :is :alive } } WHERE { ?x a :Animal }";
    demo.update(&inferring(update)).assert_status(200);
    assert_eq!(
        demo.select("SELECT ?x { ?x <x:is> [] }"),
        ["x:ann", "x:rex", "x:tom"]
    );
}

#[test]
fn the_transitive_option_is_a_path_or_is_refused_by_name() {
    let (_server, demo) = server_with_pets();
    let select = |pattern: &str| format!("{PREFIXES}SELECT ?o {{ {pattern} }}");
    for (pattern, rows) in [
        (
            ":Cat rdfs:subClassOf ?o OPTION (TRANSITIVE) .",
            "x:Animal, x:Pet",
        ),
        (
            ":Cat rdfs:subClassOf ?o option(transitive, t_distinct, t_min(0))",
            "x:Animal, x:Cat, x:Pet",
        ),
        (
            "{ SELECT ?s ?o WHERE { ?s rdfs:subClassOf ?o . } } OPTION (TRANSITIVE, t_in(?s), t_out(?o)) . FILTER (?s = :Dog)",
            "x:Animal, x:Pet",
        ),
    ] {
        assert_eq!(demo.select(&select(pattern)).join(", "), rows, "{pattern}");
    }
    for (pattern, cause) in [
        ("?s :p ?o OPTION (TRANSITIVE, t_max(2))", "t_max"),
        ("?s ?p ?o OPTION (TRANSITIVE)", "constant property"),
        (
            "{ SELECT ?s ?o { ?s :p ?m . ?m :q ?o } } OPTION (TRANSITIVE, t_in(?s), t_out(?o))",
            "one triple pattern",
        ),
        ("?s :p ?o OPTION (", "OPTION"),
    ] {
        demo.query(&select(pattern))
            .assert_status(400)
            .assert_contains(cause);
    }
}

#[test]
#[ignore = "needs Python with owlrl"]
fn answers_equal_those_of_owlrl_on_random_ontologies() {
    let server = TestServer::start();
    server.user("demo");
    python(&server, "inference.py");
}
