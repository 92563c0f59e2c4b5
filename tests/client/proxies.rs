//! Commands use the proxy that the environment names, as curl does.

use crate::support::*;

#[test]
fn a_command_uses_only_the_proxy_for_its_scheme_and_host() {
    let (server, proxy) = (TestServer::start(), MockSite::start());
    proxy.put("*", MockResponse::status(502));
    let requests_with = |variables: &str| {
        let mut command = valise();
        let variables =
            variables.replace("PROXY_URL", &format!("http://ann:secret@{}", proxy.address));
        command.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        command.env("VALISE_SERVER", &server.address);
        let (code, output) = code_and_output(run(command.args(["query", "ASK {}"]), ""));
        let requests = proxy.take_requests();
        assert_eq!(code == 0, requests.is_empty(), "{variables}: {output}");
        requests
    };
    for variables in [
        "HTTPS_PROXY=PROXY_URL https_proxy=PROXY_URL HTTP_PROXY=PROXY_URL",
        "http_proxy=PROXY_URL no_proxy=example.org,127.0.0.0/8",
        "ALL_PROXY=PROXY_URL NO_PROXY=*",
    ] {
        assert!(requests_with(variables).is_empty(), "{variables}");
    }
    for variables in [
        "http_proxy=PROXY_URL",
        "ALL_PROXY=PROXY_URL no_proxy=example.org",
    ] {
        let request = requests_with(variables).remove(0);
        assert!(
            request
                .target
                .starts_with(&format!("{}/sparql", server.address))
        );
        assert_eq!(
            request.header("proxy-authorization"),
            Some("Basic YW5uOnNlY3JldA==")
        );
    }
}
