//! The PROPFIND method, which lists resources and their properties.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use valise_drive::{DriveError, Reader, Resource, ResourceId};
use valise_ingest::address;

use super::requested_properties::{AllProperties, ListedResource, PropertyRequest, with_pending};
use super::xml::{self, Xml};
use super::{Target, query_folder};
use crate::exchange::{HttpError, Result, blocking};
use crate::sparql::query_folder::{Member, QueryFolder};

/// The limit on a `Depth: infinity` listing.
pub const MAX_DESCENDANTS: u64 = 50_000;
/// A longer listing is read and sent in pages of this many resources.
const PAGE_SIZE: usize = 2_000;

enum Depth {
    Zero,
    One,
    Infinity,
}

pub async fn propfind(target: &Target<'_>, body: &str) -> Result {
    let prop_request = prop_request(body)?;
    let depth = match target
        .ctx
        .header("depth")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("0") => Depth::Zero,
        Some("1") => Depth::One,
        Some("infinity") | None => Depth::Infinity,
        Some(other) => {
            return Err(HttpError::bad_request(format!(
                "Depth must be 0, 1 or infinity, not {other}"
            )));
        }
    };
    let href = target.href()?;
    let found = target
        .drive()
        .read(|reader| reader.find(&target.location.path))?;
    if found.is_none()
        && let Some(member) = query_folder::member(target).await?
    {
        let resource = match member {
            Member::File(file) => *file,
            Member::Results(contents) => contents.results.clone(),
        };
        return blocking(|| {
            prop_request.multistatus(
                target,
                vec![ListedResource { href, resource }],
                Xml::fragment(),
            )
        });
    }
    if let Some(folder) = found.filter(|_| !matches!(depth, Depth::Zero))
        && let Some(query) = QueryFolder::of(target.ctx, &folder)?
    {
        let contents = query.contents(target.ctx).await?;
        let top = ListedResource {
            href: href.clone(),
            resource: folder,
        };
        let listed = [top].into_iter().chain(
            contents
                .members()
                .map(|member| query_folder::listed(&href, member)),
        );
        let response =
            blocking(|| prop_request.multistatus(target, listed.collect(), Xml::fragment()))?;
        return Ok(query_folder::with_gaps(response, &contents));
    }
    blocking(|| {
        let (listed, rest) = target
            .drive()
            .read(|reader| first_page(target, reader, href.clone(), &depth))?;
        if rest.is_empty() {
            return prop_request.multistatus(target, listed, Xml::fragment());
        }
        let top = listed[0].resource.id;
        let (first, pending) = prop_request.responses(target, listed)?;
        let (ctx, location) = (target.ctx.clone(), target.location.clone());
        let later = stream::iter(rest).chunks(PAGE_SIZE).map(move |ids| {
            let target = &Target {
                ctx: &ctx,
                location: location.clone(),
            };
            blocking(|| {
                let listed = target.drive().read(|reader| {
                    // The folder may have been withdrawn or replaced since the last page.
                    match reader
                        .listable(&reader.reload_caller(target.caller())?, &location.path)?
                    {
                        folder if folder.id == top => {
                            page(target, reader, &folder, href.clone(), &ids)
                        }
                        folder => Err(DriveError::NotFound(folder.path)),
                    }
                })?;
                Ok(prop_request.responses(target, listed)?.0)
            })
        });
        Ok(with_pending(
            Xml::streamed_multistatus(stream::iter([Ok(first)]).chain(later)),
            pending,
        ))
    })
}

fn prop_request(body: &str) -> Result<PropertyRequest> {
    if body.trim().is_empty() {
        return PropertyRequest::new(Some(AllProperties::Values), None);
    }
    let document = xml::parse(body, "propfind")?;
    let part = |name| xml::child(document.root_element(), name);
    match (part("prop"), part("allprop"), part("propname")) {
        (Some(names), None, None) => PropertyRequest::new(None, Some(names)),
        (None, Some(_), None) => PropertyRequest::new(Some(AllProperties::Values), part("include")),
        (None, None, Some(_)) => PropertyRequest::new(Some(AllProperties::Names), None),
        _ => Err(HttpError::bad_request(
            "a propfind must contain exactly one of prop, allprop and propname",
        )),
    }
}

/// Returns the target with the first page of what is beneath it, and the ids of the rest.
fn first_page(
    target: &Target<'_>,
    reader: &Reader<'_>,
    href: String,
    depth: &Depth,
) -> valise_drive::Result<(Vec<ListedResource>, Vec<ResourceId>)> {
    if let Some((folder, file)) = super::link::stand_in_folder(target, reader)? {
        let file = file
            .filter(|_| !matches!(depth, Depth::Zero))
            .map(|file| ListedResource {
                href: format!("{href}/{}", address::encode(&file.name)),
                resource: file,
            });
        return Ok((
            [ListedResource {
                href,
                resource: folder,
            }]
            .into_iter()
            .chain(file)
            .collect(),
            Vec::new(),
        ));
    } else if let Some(resource) = super::receipts::take(target) {
        return Ok((vec![ListedResource { href, resource }], Vec::new()));
    }
    let top = reader.listable(target.caller(), &target.location.path)?;
    let mut ids = match depth {
        Depth::Zero => Vec::new(),
        Depth::One => reader.child_ids(&top)?,
        Depth::Infinity if reader.count_descendants(&top.path)? > MAX_DESCENDANTS => {
            return Err(DriveError::Forbidden(format!(
                "Depth: infinity is limited to {MAX_DESCENDANTS} resources; list a folder at a time"
            )));
        }
        Depth::Infinity => reader.descendant_ids(&top)?,
    };
    let rest = ids.split_off(ids.len().min(PAGE_SIZE));
    let mut listed = page(target, reader, &top, href.clone(), &ids)?;
    listed.insert(
        0,
        ListedResource {
            href,
            resource: top,
        },
    );
    Ok((listed, rest))
}

fn page(
    target: &Target<'_>,
    reader: &Reader<'_>,
    top: &Resource,
    href: String,
    ids: &[ResourceId],
) -> valise_drive::Result<Vec<ListedResource>> {
    let visible = reader.visible_among(target.caller(), top, reader.still_beneath(top, ids)?)?;
    let mut hrefs = Hrefs::beneath(top, href);
    visible
        .into_iter()
        .map(|resource| hrefs.list(resource, reader))
        .collect()
}

/// Builds the hrefs of a folder's descendants from their names as they were uploaded.
pub struct Hrefs(HashMap<ResourceId, String>);

impl Hrefs {
    pub fn beneath(top: &Resource, href: String) -> Self {
        Self(HashMap::from([(top.id, href)]))
    }

    pub fn list(
        &mut self,
        resource: Resource,
        reader: &Reader<'_>,
    ) -> valise_drive::Result<ListedResource> {
        let folder = self.of_folder(resource.parent.unwrap_or_default(), reader)?;
        Ok(ListedResource {
            href: format!("{folder}/{}", address::encode(&resource.name)),
            resource,
        })
    }

    pub fn of_folder(&mut self, id: ResourceId, reader: &Reader<'_>) -> valise_drive::Result<&str> {
        if !self.0.contains_key(&id) {
            let folder = reader
                .find_by_id(id)?
                .ok_or(DriveError::NoParent(Default::default()))?;
            let href = self.list(folder, reader)?.href;
            self.0.insert(id, href);
        }
        Ok(&self.0[&id])
    }
}
