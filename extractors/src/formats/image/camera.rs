//! Maps camera settings, dates and position. Each value comes from Exif, or else from XMP.

use ::exif::Tag;
use oxrdf::{Literal, NamedNodeRef};

use super::Metadata;
use super::tags::Tags;
use crate::date_value::DateValue;
use crate::facts::Node;
use crate::value;
use crate::vocab::{exif, geo, schema, valise};
use crate::xmp::{AUX, BASIC, EXIF, EXIF_EX, PHOTOSHOP, TIFF, Xmp};

/// A term, its Exif tag, and the namespace and name of its XMP property.
type Field = (NamedNodeRef<'static>, Tag, &'static str, &'static str);

const TEXTS: &[Field] = &[
    (exif::MAKE, Tag::Make, TIFF, "Make"),
    (exif::MODEL, Tag::Model, TIFF, "Model"),
    (valise::LENS_MAKE, Tag::LensMake, EXIF_EX, "LensMake"),
];

const INTEGERS: &[Field] = &[
    (exif::ORIENTATION, Tag::Orientation, TIFF, "Orientation"),
    (
        exif::ISO_SPEED_RATINGS,
        Tag::PhotographicSensitivity,
        EXIF,
        "ISOSpeedRatings",
    ),
    (
        exif::FOCAL_LENGTH_IN_35MM_FILM,
        Tag::FocalLengthIn35mmFilm,
        EXIF,
        "FocalLengthIn35mmFilm",
    ),
    (
        exif::EXPOSURE_PROGRAM,
        Tag::ExposureProgram,
        EXIF,
        "ExposureProgram",
    ),
    (exif::METERING_MODE, Tag::MeteringMode, EXIF, "MeteringMode"),
    (exif::WHITE_BALANCE, Tag::WhiteBalance, EXIF, "WhiteBalance"),
    (exif::FLASH, Tag::Flash, EXIF, "Flash"),
];

const DECIMALS: &[Field] = &[
    (exif::EXPOSURE_TIME, Tag::ExposureTime, EXIF, "ExposureTime"),
    (exif::F_NUMBER, Tag::FNumber, EXIF, "FNumber"),
    (exif::FOCAL_LENGTH, Tag::FocalLength, EXIF, "FocalLength"),
    (
        exif::EXPOSURE_BIAS_VALUE,
        Tag::ExposureBiasValue,
        EXIF,
        "ExposureBiasValue",
    ),
    (
        exif::GPS_IMG_DIRECTION,
        Tag::GPSImgDirection,
        EXIF,
        "GPSImgDirection",
    ),
];

pub(super) fn describe(metadata: &Metadata, file: &mut Node<'_, '_>) {
    let Metadata { tags, xmp, .. } = metadata;
    for &(predicate, tag, namespace, name) in TEXTS {
        file.add_text(
            predicate,
            tags.text(tag).as_deref().or(xmp.first(namespace, name)),
        );
    }
    for &(predicate, tag, namespace, name) in INTEGERS {
        let copy = xmp.first(namespace, name).and_then(value::integer);
        file.add(predicate, tags.integer(tag).map(Literal::from).or(copy));
    }
    for &(predicate, tag, namespace, name) in DECIMALS {
        let copy = xmp.first(namespace, name).and_then(fraction);
        file.add(
            predicate,
            tags.number(tag).or(copy).and_then(value::decimal),
        );
    }
    let lens = xmp.first(EXIF_EX, "LensModel").or(xmp.first(AUX, "Lens"));
    file.add_text(
        valise::LENS_MODEL,
        tags.text(Tag::LensModel).as_deref().or(lens),
    );

    describe_dates(metadata, file);
    if let Some((latitude, longitude)) = exif_position(tags).or_else(|| xmp_position(xmp)) {
        file.add_position_with_geometry(latitude, longitude);
    }
    file.add(geo::ALT, altitude(tags, xmp).and_then(value::decimal));
}

fn describe_dates(metadata: &Metadata, file: &mut Node<'_, '_>) {
    let Metadata {
        tags, xmp, iptc, ..
    } = metadata;
    let taken = DateValue::first_with_offset([
        tags.date_value(Tag::DateTimeOriginal, Tag::OffsetTimeOriginal),
        xmp.date_value(EXIF, "DateTimeOriginal"),
        xmp.date_value(PHOTOSHOP, "DateCreated"),
        iptc.created(),
    ]);
    let digitised = DateValue::first_with_offset([
        tags.date_value(Tag::DateTimeDigitized, Tag::OffsetTimeDigitized),
        xmp.date_value(BASIC, "CreateDate"),
        metadata
            .text_field("Creation Time")
            .and_then(DateValue::parse),
    ]);
    let modified = DateValue::first_with_offset([
        tags.date_value(Tag::DateTime, Tag::OffsetTime),
        xmp.date_value(BASIC, "ModifyDate"),
    ]);
    file.add(exif::DATE_TIME_ORIGINAL, taken);
    file.add(schema::DATE_CREATED, taken.or(digitised));
    file.add(schema::DATE_MODIFIED, modified);
}

fn exif_position(tags: &Tags) -> Option<(f64, f64)> {
    let angle = |tag, hemisphere| {
        degrees(
            &tags.numbers(tag),
            &tags.text(hemisphere).unwrap_or_default(),
        )
    };
    nonzero_position(
        angle(Tag::GPSLatitude, Tag::GPSLatitudeRef)?,
        angle(Tag::GPSLongitude, Tag::GPSLongitudeRef)?,
    )
}

/// XMP writes `48,51.5N` or `48,51,30N`, and some tools a signed decimal.
fn xmp_position(xmp: &Xmp) -> Option<(f64, f64)> {
    let angle = |name| {
        let written = xmp.first(EXIF, name)?;
        let numbers = written.trim_end_matches(char::is_alphabetic);
        let parts: Option<Vec<_>> = numbers.split(',').map(fraction).collect();
        degrees(&parts?, &written[numbers.len()..])
    };
    nonzero_position(angle("GPSLatitude")?, angle("GPSLongitude")?)
}

/// A camera with no satellite fix writes zeros.
fn nonzero_position(latitude: f64, longitude: f64) -> Option<(f64, f64)> {
    (latitude != 0.0 || longitude != 0.0).then_some((latitude, longitude))
}

/// Converts degrees, minutes and seconds to decimal degrees. The last two may be unknown.
fn degrees(parts: &[f64], hemisphere: &str) -> Option<f64> {
    let whole = parts.first().filter(|whole| whole.is_finite())?;
    let known = parts
        .iter()
        .zip([1.0, 60.0, 3600.0])
        .filter(|(part, _)| part.is_finite());
    let magnitude: f64 = known
        .map(|(part, per_degree)| part.abs() / per_degree)
        .sum();
    let is_negative = *whole < 0.0 || hemisphere.starts_with(['S', 's', 'W', 'w']);
    Some(if is_negative { -magnitude } else { magnitude })
}

fn altitude(tags: &Tags, xmp: &Xmp) -> Option<f64> {
    let (metres, is_below_sea) = match tags.number(Tag::GPSAltitude) {
        Some(metres) => (
            metres,
            matches!(tags.integer(Tag::GPSAltitudeRef), Some(1 | 3)),
        ),
        None => (
            fraction(xmp.first(EXIF, "GPSAltitude")?)?,
            matches!(xmp.first(EXIF, "GPSAltitudeRef"), Some("1" | "3")),
        ),
    };
    Some(if is_below_sea { -metres.abs() } else { metres })
}

fn fraction(written: &str) -> Option<f64> {
    let (numerator, denominator) = written.split_once('/').unwrap_or((written, "1"));
    Some(numerator.trim().parse::<f64>().ok()? / denominator.trim().parse::<f64>().ok()?)
}
