//! WebDAV's reads of a query folder and of what it lists.

use valise_drive::{Location, Resource};
use valise_ingest::address;

use super::requested_properties::ListedResource;
use super::{Target, get};
use crate::exchange::{HttpError, HttpResponse, Result, WithHeader};
use crate::sparql::query_folder::{Contents, Member, QueryFolder};

/// Returns what the target names in a query folder, if it is in one.
pub async fn member(target: &Target<'_>) -> Result<Option<Member>> {
    match QueryFolder::above(target.ctx, &target.location.path)? {
        Some(folder) => folder
            .member(target.ctx, &target.location.path)
            .await
            .map(Some),
        None => Ok(None),
    }
}

pub fn get(target: &Target<'_>, member: &Member) -> Result {
    match member {
        Member::File(file) => {
            if target.ctx.head.method == http::Method::GET {
                let location = &Location {
                    path: file.path.clone(),
                    name: file.name.clone(),
                };
                super::record_link_use(
                    target.ctx,
                    valise_drive::AuditAction::Downloaded,
                    location,
                )?;
            }
            get::member(target, file, None)
        }
        Member::Results(contents) => Ok(with_gaps(
            get::member(target, &contents.results, Some(&contents.csv))?,
            contents,
        )),
    }
}

pub fn listed(href: &str, resource: &Resource) -> ListedResource {
    ListedResource {
        href: format!("{href}/{}", address::encode(&resource.name)),
        resource: resource.clone(),
    }
}

/// Adds the headers that say what a result lacks.
pub fn with_gaps(response: HttpResponse, contents: &Contents) -> HttpResponse {
    let response = contents
        .warnings
        .iter()
        .fold(response, |response, warning| {
            response.warning(Some(warning.clone()))
        });
    match contents.pending {
        0 => response,
        pending => response.with("valise-pending", pending.to_string()),
    }
}

/// A copy of a file in a query folder is made from where it is stored.
pub async fn copy_source(target: Target<'_>) -> Result<Target<'_>> {
    match member(&target).await? {
        Some(Member::File(file)) => Ok(Target {
            location: Location {
                path: file.path,
                name: file.name,
            },
            ..target
        }),
        Some(Member::Results(_)) => Err(HttpError::forbidden(
            "a query folder's rows are not stored, so download them to keep a copy",
        )),
        None => Ok(target),
    }
}

pub fn refuse_member(target: &Target<'_>) -> Result<()> {
    match QueryFolder::above(target.ctx, &target.location.path)? {
        Some(above) => Ok(target
            .drive()
            .read(|reader| reader.check_not_query_folder(&above.folder))?),
        None => Ok(()),
    }
}
