//! `<folder/>?metadata`: the folder's metadata as CSV, and the upload of a corrected copy.

use http::StatusCode;
use http::header::CONTENT_DISPOSITION;
use valise_drive::{DriveError, DrivePath};
use valise_indexer::cataloguing::sheet::{self, MAX_SHEET_MIB, RowPlan, Sheet};
use valise_indexer::{ReadExtent, Scope, View};
use valise_ingest::address::GraphName;

use super::Target;
use crate::exchange::{
    self, ConcurrencyLimit, HttpError, RequestBody, RequestContext, Result, WithHeader, blocking,
};
use crate::sparql;

/// A sheet is held in memory.
static SHEETS: ConcurrencyLimit = ConcurrencyLimit::new(4, 1);

/// What an uploaded sheet has changed, or would change.
pub struct SheetReport {
    pub plans: Vec<RowPlan>,
    pub ignored: Vec<String>,
    pub is_applied: bool,
}

pub async fn export(target: &Target<'_>) -> Result {
    let (ctx, path) = (target.ctx, &target.location.path);
    let _permit = SHEETS.acquire(ctx).await?;
    blocking(|| {
        let view = view_of(ctx, path)?;
        let records = target
            .drive()
            .read(|reader| sheet::resources(reader, &ctx.caller, path))?
            .into_iter();
        let records = records
            .map(|(resource, properties)| ctx.state.indexer.record(&view, resource, properties));
        let text = sheet::write(path, &records.collect::<Result<Vec<_>, _>>()?);
        let pending = (view.lag.pending > 0).then(|| {
            format!(
                "{} files are not indexed yet, and may lack values",
                view.lag.pending
            )
        });
        Ok(
            exchange::content(StatusCode::OK, "text/csv; charset=utf-8", text)
                .with(
                    CONTENT_DISPOSITION,
                    exchange::attachment(&format!("{} metadata.csv", path.name())),
                )
                .warning(pending),
        )
    })
}

pub async fn import(target: &Target<'_>, body: &mut RequestBody) -> Result {
    let report = import_sheet(target.ctx, &target.location.path, body).await?;
    let status = match report.plans.iter().any(|plan| plan.problem.is_some()) {
        true => StatusCode::UNPROCESSABLE_ENTITY,
        false => StatusCode::OK,
    };
    Ok(exchange::text(
        status,
        &sheet::report(&report.plans, &report.ignored, report.is_applied).join("\n"),
    ))
}

/// Reads a sheet from the body, and applies it unless the request has `preview`.
pub async fn import_sheet(
    ctx: &RequestContext,
    folder: &DrivePath,
    body: &mut RequestBody,
) -> Result<SheetReport> {
    let (drive, _permit) = (&ctx.state.drive, SHEETS.acquire(ctx).await?);
    let bytes = body.read(MAX_SHEET_MIB, "a sheet").await?;
    blocking(|| {
        let (view, sheet) = (
            view_of(ctx, folder)?,
            Sheet::parse(&bytes, folder).map_err(HttpError::bad_request)?,
        );
        let mut plans = sheet.plan(drive, &ctx.caller, |path| {
            let found = drive.read(|reader| {
                let found = reader
                    .find(path)?
                    .filter(|found| found.readable_by(&ctx.caller));
                found
                    .map(|found| Ok((reader.properties(found.id)?, found)))
                    .transpose()
            })?;
            found
                .map(|(properties, resource)| ctx.state.indexer.record(&view, resource, properties))
                .transpose()
        })?;
        let is_applied = ctx.parameter("preview").is_none();
        if is_applied {
            sheet::apply(drive, &ctx.caller, &mut plans)?;
        }
        Ok(SheetReport {
            plans,
            ignored: sheet.ignored,
            is_applied,
        })
    })
}

fn view_of(ctx: &RequestContext, folder: &DrivePath) -> Result<View> {
    if !ctx
        .state
        .drive
        .read(|reader| reader.listable(&ctx.caller, folder))?
        .is_folder()
    {
        return Err(DriveError::IsFile(folder.clone()).into());
    }
    sparql::fresh_view(
        ctx,
        &Scope::new(
            &ctx.caller,
            &[GraphName::Resource(folder.clone())],
            ReadExtent::Named,
        ),
    )
}
