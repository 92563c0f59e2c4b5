//! Sign-in at an OpenID provider, by the authorization code flow with PKCE.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use clap::Args;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use valise_drive::Identity;

use crate::fetch;

const TIMEOUT: Duration = Duration::from_secs(15);
const ANYONE: &str = "anyone";

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type Token = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

#[derive(Args, Clone, Debug)]
pub struct OpenIdSettings {
    /// Offer sign-in at this OpenID provider
    #[arg(long, env = "VALISE_OIDC_ISSUER", value_name = "URL", value_parser = issuer, requires_all = ["oidc_client_id", "oidc_admit"])]
    oidc_issuer: Option<IssuerUrl>,
    /// The client id that the provider has given Valise
    #[arg(
        long,
        env = "VALISE_OIDC_CLIENT_ID",
        value_name = "ID",
        requires = "oidc_issuer"
    )]
    oidc_client_id: Option<String>,
    /// The client's secret, if it has one
    #[arg(
        long,
        env = "VALISE_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,
    /// The provider's groups whose members may sign in, or `anyone` for all of its accounts
    #[arg(
        long,
        env = "VALISE_OIDC_ADMIT",
        value_name = "LIST",
        value_delimiter = ','
    )]
    oidc_admit: Vec<String>,
    /// The claim that names a new user
    #[arg(
        long,
        env = "VALISE_OIDC_NAME_CLAIM",
        value_name = "CLAIM",
        default_value = "preferred_username"
    )]
    oidc_name_claim: String,
    /// The claim that lists a user's groups; dots lead into an object
    #[arg(
        long,
        env = "VALISE_OIDC_GROUPS_CLAIM",
        value_name = "CLAIM",
        default_value = "groups"
    )]
    oidc_groups_claim: String,
    /// The scopes to ask for, besides openid
    #[arg(
        long,
        env = "VALISE_OIDC_SCOPES",
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "profile,email"
    )]
    oidc_scopes: Vec<String>,
}

/// The secrets that tie a provider's answer to the browser that asked for it.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenIdError {
    #[error("the OpenID provider could not be used: {0}")]
    Provider(String),
    #[error("your account at the provider is in no group that may sign in here")]
    NotAdmitted,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: HashMap<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl OpenIdSettings {
    /// Returns the provider's host, if there is a provider.
    pub fn provider(&self) -> Option<&str> {
        self.oidc_issuer.as_ref()?.url().host_str()
    }

    /// Returns the address at the provider to send a browser to. The provider sends it back to `callback`.
    pub fn begin(&self, callback: &str) -> Result<(String, Attempt), OpenIdError> {
        let (client, (challenge, verifier)) = (
            self.client(callback)?,
            PkceCodeChallenge::new_random_sha256(),
        );
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) = request
            .add_scopes(self.oidc_scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((
            url.into(),
            Attempt {
                state: state.into_secret(),
                nonce: nonce.secret().clone(),
                verifier: verifier.into_secret(),
            },
        ))
    }

    /// Exchanges the provider's code for a verified identity.
    pub fn finish(
        &self,
        callback: &str,
        attempt: Attempt,
        code: &str,
    ) -> Result<Identity, OpenIdError> {
        let client = self.client(callback)?;
        let request = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .map_err(failure)?;
        let tokens = request
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier))
            .request(&send)
            .map_err(failure)?;
        let token = tokens
            .id_token()
            .ok_or_else(|| OpenIdError::Provider("it sent no ID token".to_owned()))?;
        let token: Token = token.to_string().parse().map_err(failure)?;
        let verified = token
            .claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce))
            .map_err(failure)?;
        let mut claims = vec![serde_json::to_value(verified).map_err(failure)?];
        // Many providers keep all but the subject out of the token.
        if [&self.oidc_name_claim, &self.oidc_groups_claim]
            .iter()
            .any(|name| find(&claims, name).is_none())
            && let Ok(request) = client.user_info(
                tokens.access_token().clone(),
                Some(verified.subject().clone()),
            )
        {
            let more = request
                .request::<OtherClaims, CoreGenderClaim, _>(&send)
                .map_err(failure)?;
            claims.push(serde_json::to_value(more).map_err(failure)?);
        }
        let groups = match find(&claims, &self.oidc_groups_claim) {
            Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).collect(),
            one => Vec::from_iter(one.and_then(Value::as_str)),
        };
        // Keycloak writes groups as paths.
        let groups = Vec::from_iter(
            groups
                .into_iter()
                .map(|group| group.trim_start_matches('/').to_owned()),
        );
        if !self.oidc_admit.iter().any(|admitted| {
            admitted == ANYONE
                || groups
                    .iter()
                    .any(|group| group == admitted.trim_start_matches(['@', '/']))
        }) {
            return Err(OpenIdError::NotAdmitted);
        }
        Ok(Identity {
            issuer: verified.issuer().to_string(),
            subject: verified.subject().to_string(),
            name: find(&claims, &self.oidc_name_claim)
                .and_then(Value::as_str)
                .map(Into::into),
            groups,
        })
    }

    /// The provider is asked each time, so that it may change its keys, and need not be up when we start.
    fn client(&self, callback: &str) -> Result<Client, OpenIdError> {
        let (issuer, id) = self
            .oidc_issuer
            .as_ref()
            .zip(self.oidc_client_id.clone())
            .ok_or_else(|| OpenIdError::Provider("none is set".to_owned()))?;
        let metadata = CoreProviderMetadata::discover(issuer, &send).map_err(failure)?;
        let client = CoreClient::from_provider_metadata(
            metadata,
            ClientId::new(id),
            self.oidc_client_secret.clone().map(ClientSecret::new),
        );
        Ok(client.set_redirect_uri(RedirectUrl::new(callback.to_owned()).map_err(failure)?))
    }
}

fn find<'a>(claims: &'a [Value], name: &str) -> Option<&'a Value> {
    claims.iter().find_map(|set| {
        set.get(name)
            .or_else(|| name.split('.').try_fold(set, |object, key| object.get(key)))
    })
}

fn issuer(text: &str) -> Result<IssuerUrl, String> {
    let issuer = IssuerUrl::new(text.to_owned()).map_err(|error| error.to_string())?;
    let is_loopback = matches!(
        issuer.url().host_str(),
        Some("localhost" | "127.0.0.1" | "[::1]")
    );
    match issuer.url().scheme() == "https" || is_loopback {
        true => Ok(issuer),
        false => Err("the provider needs an https URL, unless it is on this machine".to_owned()),
    }
}

/// The operator has named the provider, so its addresses are not subject to the guard on fetching.
fn send(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    let config = fetch::client_config().timeout_global(Some(TIMEOUT));
    let agent = fetch::client_for(&request.uri().to_string(), config)?;
    let response = match request.body().is_empty() {
        true => agent.run(request.map(drop))?,
        false => agent.run(request)?,
    };
    let (head, mut body) = response.into_parts();
    Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
}

fn failure(error: impl Error + 'static) -> OpenIdError {
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    OpenIdError::Provider(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}
