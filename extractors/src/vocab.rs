//! The terms that extractors emit, one module a namespace.

macro_rules! terms {
    ($namespace:literal; $($constant:ident = $name:literal,)*) => {
        /// The IRI that the terms of this module begin with.
        pub const NAMESPACE: &str = $namespace;
        $(
            #[doc = concat!("`<", $namespace, $name, ">`")]
            pub const $constant: oxrdf::NamedNodeRef<'static> =
                oxrdf::NamedNodeRef::new_unchecked(concat!($namespace, $name));
        )*
    };
}

pub(crate) use terms;

/// Dublin Core elements.
pub mod dc {
    terms! {
        "http://purl.org/dc/elements/1.1/";
        CONTRIBUTOR = "contributor",
        COVERAGE = "coverage",
        CREATOR = "creator",
        DATE = "date",
        DESCRIPTION = "description",
        FORMAT = "format",
        IDENTIFIER = "identifier",
        LANGUAGE = "language",
        PUBLISHER = "publisher",
        RIGHTS = "rights",
        SUBJECT = "subject",
        TITLE = "title",
    }
}

/// Dublin Core terms.
pub mod dcterms {
    terms! {
        "http://purl.org/dc/terms/";
        CREATED = "created",
        EXTENT = "extent",
        HAS_PART = "hasPart",
        LICENSE = "license",
        MODIFIED = "modified",
    }
}

/// The W3C's Exif vocabulary.
pub mod exif {
    terms! {
        "http://www.w3.org/2003/12/exif/ns#";
        DATE_TIME_ORIGINAL = "dateTimeOriginal",
        EXPOSURE_BIAS_VALUE = "exposureBiasValue",
        EXPOSURE_PROGRAM = "exposureProgram",
        EXPOSURE_TIME = "exposureTime",
        F_NUMBER = "fNumber",
        FLASH = "flash",
        FOCAL_LENGTH = "focalLength",
        FOCAL_LENGTH_IN_35MM_FILM = "focalLengthIn35mmFilm",
        GPS_IMG_DIRECTION = "gpsImgDirection",
        HEIGHT = "height",
        ISO_SPEED_RATINGS = "isoSpeedRatings",
        MAKE = "make",
        METERING_MODE = "meteringMode",
        MODEL = "model",
        ORIENTATION = "orientation",
        WHITE_BALANCE = "whiteBalance",
        WIDTH = "width",
    }
}

/// Positions in WGS 84.
pub mod geo {
    terms! {
        "http://www.w3.org/2003/01/geo/wgs84_pos#";
        ALT = "alt",
        LAT = "lat",
        LONG = "long",
    }
}

/// GeoSPARQL.
pub mod gsp {
    terms! {
        "http://www.opengis.net/ont/geosparql#";
        AS_WKT = "asWKT",
        GEO_JSON_LITERAL = "geoJSONLiteral",
        HAS_GEOMETRY = "hasGeometry",
        WKT_LITERAL = "wktLiteral",
    }
}

/// The W3C's RDF Calendar vocabulary.
pub mod ical {
    terms! {
        "http://www.w3.org/2002/12/cal/ical#";
        VALARM = "Valarm",
        VEVENT = "Vevent",
        VJOURNAL = "Vjournal",
        VTODO = "Vtodo",
        ACTION = "action",
        ATTACH = "attach",
        ATTENDEE = "attendee",
        BYDAY = "byday",
        BYHOUR = "byhour",
        BYMINUTE = "byminute",
        BYMONTH = "bymonth",
        BYMONTHDAY = "bymonthday",
        BYSECOND = "bysecond",
        BYSETPOS = "bysetpos",
        BYWEEKNO = "byweekno",
        BYYEARDAY = "byyearday",
        CAL_ADDRESS = "calAddress",
        CATEGORIES = "categories",
        CLASS = "class",
        CN = "cn",
        COMMENT = "comment",
        COMPLETED = "completed",
        COMPONENT = "component",
        CONTACT = "contact",
        COUNT = "count",
        CREATED = "created",
        CUTYPE = "cutype",
        DESCRIPTION = "description",
        DTEND = "dtend",
        DTSTAMP = "dtstamp",
        DTSTART = "dtstart",
        DUE = "due",
        DURATION = "duration",
        EXDATE = "exdate",
        FREQ = "freq",
        INTERVAL = "interval",
        LAST_MODIFIED = "lastModified",
        LOCATION = "location",
        ORGANIZER = "organizer",
        PARTSTAT = "partstat",
        PERCENT_COMPLETE = "percentComplete",
        PRIORITY = "priority",
        RDATE = "rdate",
        RECURRENCE_ID = "recurrenceId",
        RELATED = "related",
        RELATED_TO = "relatedTo",
        REPEAT = "repeat",
        RESOURCES = "resources",
        ROLE = "role",
        RRULE = "rrule",
        RSVP = "rsvp",
        SEQUENCE = "sequence",
        STATUS = "status",
        SUMMARY = "summary",
        TRANSP = "transp",
        TRIGGER = "trigger",
        TZID = "tzid",
        UID = "uid",
        UNTIL = "until",
        URL = "url",
        WKST = "wkst",
    }
}

/// The Music Ontology.
pub mod mo {
    terms! {
        "http://purl.org/ontology/mo/";
        RECORD = "Record",
        CHANNELS = "channels",
        SAMPLE_RATE = "sample_rate",
        TRACK = "track",
        TRACK_NUMBER = "track_number",
    }
}

/// Schema.org.
pub mod schema {
    terms! {
        "http://schema.org/";
        EMAIL_MESSAGE = "EmailMessage",
        PROPERTY_VALUE = "PropertyValue",
        ABOUT = "about",
        ADDITIONAL_PROPERTY = "additionalProperty",
        ASSOCIATED_MEDIA = "associatedMedia",
        BCC_RECIPIENT = "bccRecipient",
        CC_RECIPIENT = "ccRecipient",
        CONTENT_SIZE = "contentSize",
        CREDIT_TEXT = "creditText",
        DATE_CREATED = "dateCreated",
        DATE_MODIFIED = "dateModified",
        DATE_PUBLISHED = "datePublished",
        DURATION = "duration",
        ENCODING_FORMAT = "encodingFormat",
        GENRE = "genre",
        HEADLINE = "headline",
        IN_ALBUM = "inAlbum",
        MESSAGE_ATTACHMENT = "messageAttachment",
        NAME = "name",
        NUMBER_OF_PAGES = "numberOfPages",
        PAGE_START = "pageStart",
        POSITION = "position",
        SENDER = "sender",
        SHA256 = "sha256",
        TO_RECIPIENT = "toRecipient",
        URL = "url",
        VALUE = "value",
        VERSION = "version",
        WORD_COUNT = "wordCount",
    }
}

/// SIOC, for feeds and their posts.
pub mod sioc {
    terms! {
        "http://rdfs.org/sioc/ns#";
        FORUM = "Forum",
        POST = "Post",
        CONTENT = "content",
        FEED = "feed",
        HAS_CONTAINER = "has_container",
        LINK = "link",
    }
}

/// The types module of SIOC.
pub mod sioct {
    terms! {
        "http://rdfs.org/sioc/types#";
        BOOKMARK_FOLDER = "BookmarkFolder",
        SUBSCRIPTION_LIST = "SubscriptionList",
    }
}

/// Our own terms, for what the other vocabularies do not say.
pub mod valise {
    terms! {
        "urn:valise:";
        ARCHIVE_MEMBER = "ArchiveMember",
        BOOKMARK = "Bookmark",
        OUTLINE = "Outline",
        SECTION = "Section",
        SHEET = "Sheet",
        SLIDE = "Slide",
        IN_SHEET = "inSheet",
        ITEM = "item",
        CELL_COUNT = "cellCount",
        CHARACTER_COUNT = "characterCount",
        EDITING_DURATION = "editingDuration",
        GENERATOR = "generator",
        IMAGE_COUNT = "imageCount",
        IN_REPLY_TO = "inReplyTo",
        LENS_MAKE = "lensMake",
        LENS_MODEL = "lensModel",
        MAILBOX = "mailbox",
        MESSAGE_ID = "messageId",
        PREFERENCE = "preference",
        TIME_ZONE = "timeZone",
        OBJECT_COUNT = "objectCount",
        PARAGRAPH_COUNT = "paragraphCount",
        PRODUCER = "producer",
        RATING = "rating",
        TABLE_COUNT = "tableCount",
    }
}

/// The W3C's vCard ontology.
pub mod vcard {
    terms! {
        "http://www.w3.org/2006/vcard/ns#";
        ADDRESS = "Address",
        CELL = "Cell",
        FAX = "Fax",
        FEMALE = "Female",
        GROUP = "Group",
        HOME = "Home",
        INDIVIDUAL = "Individual",
        LOCATION = "Location",
        MALE = "Male",
        NAME = "Name",
        NONE = "None",
        ORGANIZATION = "Organization",
        OTHER = "Other",
        PAGER = "Pager",
        TEXT = "Text",
        TEXT_PHONE = "TextPhone",
        UNKNOWN = "Unknown",
        VIDEO = "Video",
        VOICE = "Voice",
        WORK = "Work",
        ADDITIONAL_NAME = "additional-name",
        ANNIVERSARY = "anniversary",
        BDAY = "bday",
        CATEGORY = "category",
        COUNTRY_NAME = "country-name",
        EXTENDED_ADDRESS = "extended-address",
        FAMILY_NAME = "family-name",
        FN = "fn",
        GIVEN_NAME = "given-name",
        HAS_ADDRESS = "hasAddress",
        HAS_EMAIL = "hasEmail",
        HAS_GENDER = "hasGender",
        HAS_INSTANT_MESSAGE = "hasInstantMessage",
        HAS_LOGO = "hasLogo",
        HAS_MEMBER = "hasMember",
        HAS_NAME = "hasName",
        HAS_PHOTO = "hasPhoto",
        HAS_RELATED = "hasRelated",
        HAS_TELEPHONE = "hasTelephone",
        HAS_UID = "hasUID",
        HAS_URL = "hasURL",
        HAS_VALUE = "hasValue",
        HONORIFIC_PREFIX = "honorific-prefix",
        HONORIFIC_SUFFIX = "honorific-suffix",
        LANGUAGE = "language",
        LOCALITY = "locality",
        NICKNAME = "nickname",
        NOTE = "note",
        ORGANIZATION_NAME = "organization-name",
        ORGANIZATION_UNIT = "organization-unit",
        POST_OFFICE_BOX = "post-office-box",
        POSTAL_CODE = "postal-code",
        REGION = "region",
        REV = "rev",
        ROLE = "role",
        STREET_ADDRESS = "street-address",
        TITLE = "title",
        TZ = "tz",
    }
}

/// VoID, which describes sets of RDF triples.
pub mod void {
    terms! {
        "http://rdfs.org/ns/void#";
        FEATURE = "feature",
        TRIPLES = "triples",
    }
}

/// The keys of converted JSON.
pub mod key {
    terms! { "urn:valise:key:"; }
}

/// The elements of converted HTML, and of XML without a namespace.
pub mod element {
    terms! { "urn:valise:element:"; }
}

/// The attributes of converted HTML, and of XML without a namespace.
pub mod attribute {
    terms! { "urn:valise:attribute:"; }
}
