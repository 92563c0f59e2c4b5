//! Shows coded values as people say them, such as a camera's settings.

use oxrdf::NamedNodeRef;
use valise_rdf::vocab::{exif, geo, vcard};

const EXPOSURE_PROGRAMS: &[&str] = &[
    "Not stated",
    "Manual",
    "Automatic",
    "Aperture priority",
    "Shutter priority",
    "Creative",
    "Action",
    "Portrait",
    "Landscape",
];
const METERING_MODES: &[&str] = &[
    "Not stated",
    "Average",
    "Centre-weighted",
    "Spot",
    "Multi-spot",
    "Pattern",
    "Partial",
];
const ORIENTATIONS: &[&str] = &[
    "Not stated",
    "Upright",
    "Mirrored",
    "Upside down",
    "Mirrored, upside down",
    "Mirrored, turned right",
    "Turned left",
    "Mirrored, turned left",
    "Turned right",
];

/// Returns `None` if the value is best shown as it is.
pub fn in_words(property: NamedNodeRef<'_>, value: &str) -> Option<String> {
    if let (vcard::BDAY | vcard::ANNIVERSARY, Some(day)) = (property, value.strip_prefix("--")) {
        let in_leap_year: jiff::civil::Date = format!("2000-{day}").parse().ok()?;
        return Some(in_leap_year.strftime("%-d %B").to_string());
    }
    let number: f64 = value.parse().ok()?;
    let named = |names: &[&str]| {
        names
            .get(value.parse::<usize>().ok()?)
            .map(|name| (*name).to_owned())
    };
    Some(match property {
        exif::EXPOSURE_TIME if number > 0.0 && number < 0.3 => format!("1/{:.0} s", 1.0 / number),
        exif::EXPOSURE_TIME => format!("{number} s"),
        exif::F_NUMBER => format!("f/{}", (number * 10.0).round() / 10.0),
        exif::FOCAL_LENGTH | exif::FOCAL_LENGTH_IN_35MM_FILM => {
            format!("{} mm", (number * 10.0).round() / 10.0)
        }
        exif::EXPOSURE_BIAS_VALUE => format!("{number:+.1} EV"),
        // The other bits tell the mode and whether light came back.
        exif::FLASH => if number % 2.0 == 1.0 {
            "Fired"
        } else {
            "Did not fire"
        }
        .to_owned(),
        exif::EXPOSURE_PROGRAM => named(EXPOSURE_PROGRAMS)?,
        exif::METERING_MODE => named(METERING_MODES)?,
        exif::ORIENTATION => named(ORIENTATIONS)?,
        exif::WHITE_BALANCE => named(&["Automatic", "Manual"])?,
        exif::GPS_IMG_DIRECTION => format!("{number:.0}°"),
        geo::ALT => format!("{number:.0} m"),
        _ => return None,
    })
}

/// Returns a position in degrees, and the address of a map that shows it.
pub fn position(latitude: f64, longitude: f64) -> (String, String) {
    let (north, east) = (
        if latitude < 0.0 { 'S' } else { 'N' },
        if longitude < 0.0 { 'W' } else { 'E' },
    );
    (
        format!(
            "{:.5}° {north}, {:.5}° {east}",
            latitude.abs(),
            longitude.abs()
        ),
        format!(
            "https://www.openstreetmap.org/?mlat={latitude}&mlon={longitude}#map=15/{latitude}/{longitude}"
        ),
    )
}
