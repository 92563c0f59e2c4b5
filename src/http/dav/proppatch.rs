//! PROPPATCH, which applies all of a request's changes or none of them.

use http::StatusCode;
use roxmltree::Node;
use valise_drive::{Edit, Property, PropertyName, Resource};
use valise_ingest::{published, shapes, sink};

use super::Target;
use super::live::LiveProperty;
use super::xml::{self, DAV, Xml};
use crate::exchange::{HttpError, Result, WithHeader, blocking};
use crate::sparql::query_folder;
use valise_ingest::query_folder::Source;

const MAX_CHANGES: usize = 256;

/// The result of checking one change. `Ok(None)` means that it is accepted and needs no edit.
type EditResult = Result<Option<Edit>>;

pub fn proppatch(target: &Target<'_>, body: &str) -> Result {
    let (names, edits): (Vec<_>, Vec<_>) = changes(body, target)?.into_iter().unzip();
    let (mut accepted, mut errors) = (Vec::new(), Vec::new());
    for edit in edits {
        errors.push(edit.map(|edit| accepted.extend(edit)).err());
    }
    let all_accepted = errors.iter().all(Option::is_none);
    let (resource, warning) = match all_accepted {
        true => {
            let path = &target.location.path;
            let resource =
                target.write_as_caller(|action| target.drive().edit(action, path, &accepted))?;
            let is_shared = accepted.iter().any(Edit::changes_permissions);
            let warning = is_shared
                .then(|| other_grants_warning(target, &resource))
                .transpose()?;
            (resource, warning.flatten())
        }
        false => (target.readable()?, None),
    };
    let folder = resource.is_folder();
    let href = format!("{}{}", target.href()?, if folder { "/" } else { "" });
    Ok(
        Xml::response(StatusCode::MULTI_STATUS, "multistatus", |xml| {
            xml.dav("response", |xml| {
                xml.dav_text("href", &href);
                for (name, error) in names.iter().zip(&errors) {
                    let status = match error {
                        Some(error) if error.status == StatusCode::BAD_REQUEST => {
                            StatusCode::CONFLICT
                        }
                        Some(error) => error.status,
                        None if all_accepted => StatusCode::OK,
                        None => StatusCode::FAILED_DEPENDENCY,
                    };
                    let mut property = Xml::fragment();
                    property.name(name);
                    xml.propstat(
                        status,
                        property,
                        error.as_ref().map(|error| error.message.as_str()),
                    );
                }
            });
        })
        .warning(warning),
    )
}

/// Warns of grants on other resources that still give access. A PROPPATCH changes only one
/// resource, and the sender may believe that it revoked more.
fn other_grants_warning(target: &Target<'_>, resource: &Resource) -> Result<Option<String>> {
    let report = target.drive().read(|reader| reader.sharing(resource))?;
    let mut others = report
        .grants
        .iter()
        .chain(&report.beneath)
        .filter(|grant| grant.path != resource.path);
    Ok(others.next().map(|first| match others.count() {
        0 => format!("another grant also applies, on {first}"),
        more => format!("other grants also apply, on {first}, and {more} more"),
    }))
}

/// Parses and checks the changes, in request order.
fn changes(body: &str, target: &Target<'_>) -> Result<Vec<(PropertyName, EditResult)>> {
    let document = xml::parse(body, "propertyupdate")?;
    let mut changes = Vec::new();
    for instruction in xml::elements(document.root_element()) {
        let set = instruction.has_tag_name((DAV, "set"));
        if !set && !instruction.has_tag_name((DAV, "remove")) {
            continue;
        }
        let lists = xml::elements(instruction).filter(|list| list.has_tag_name((DAV, "prop")));
        for property in lists.flat_map(xml::elements) {
            if changes.len() == MAX_CHANGES {
                return Err(HttpError::bad_request(format!(
                    "a PROPPATCH is limited to {MAX_CHANGES} properties"
                )));
            }
            changes.push((xml::name_of(property), edit(property, set, target)));
        }
    }
    if changes.is_empty() {
        return Err(HttpError::bad_request(
            "the request neither sets nor removes a property",
        ));
    }
    Ok(changes)
}

fn edit(property: Node<'_, '_>, set: bool, target: &Target<'_>) -> EditResult {
    let name = xml::name_of(property);
    match LiveProperty::named(&name) {
        Some(live) => live.edit(
            set.then(|| xml::text_of(property)).as_deref(),
            &target.location.path,
        ),
        None if published::is_reserved(&name) => {
            Err(HttpError::forbidden("this property is read-only"))
        }
        None if set => {
            let xml = xml::standalone(property)?;
            let property = Property { name, xml };
            sink::SinkOptions::check(&property, &target.ctx.state.base)
                .map_err(HttpError::bad_request)?;
            if property.name == valise_drive::query_property()
                && let Ok(Source::Search(fields)) = Source::parse(property.text().trim())
            {
                query_folder::check_search(target.ctx, fields)?;
            }
            if shapes::is_property(&property.name) {
                check_shapes(target, &property)?;
            }
            Ok(Some(Edit::Set(property)))
        }
        None => Ok(Some(Edit::Remove(name))),
    }
}

/// Refuses shapes that cannot be used, before they stop every upload.
fn check_shapes(target: &Target<'_>, property: &Property) -> Result<()> {
    let (path, state) = (shapes::path_in(property)?, &target.ctx.state);
    blocking(|| {
        let file = target.drive().read(|reader| {
            reader
                .managed(target.caller(), &target.location.path)
                .and_then(|_| reader.readable(target.caller(), &path))
        })?;
        let iri = state.base.iri(&file);
        let check = state
            .indexer
            .pipeline()
            .check_against(vec![(path, Some(file))])?;
        let report = check.map(|check| check.run(iri.as_ref())).transpose()?;
        report
            .and_then(|report| report.failure)
            .map_or(Ok(()), |cause| Err(HttpError::bad_request(cause)))
    })
}
