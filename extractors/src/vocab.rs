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

/// Dublin Core elements.
pub mod dc {
    terms! {
        "http://purl.org/dc/elements/1.1/";
        CONTRIBUTOR = "contributor",
        CREATOR = "creator",
        DESCRIPTION = "description",
        FORMAT = "format",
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
        MODIFIED = "modified",
    }
}

/// Schema.org.
pub mod schema {
    terms! {
        "http://schema.org/";
        PROPERTY_VALUE = "PropertyValue",
        ABSTRACT = "abstract",
        ADDITIONAL_PROPERTY = "additionalProperty",
        DATE_CREATED = "dateCreated",
        DATE_MODIFIED = "dateModified",
        NAME = "name",
        NUMBER_OF_PAGES = "numberOfPages",
        POSITION = "position",
        VALUE = "value",
        VERSION = "version",
        WORD_COUNT = "wordCount",
    }
}

/// Our own terms, for what the standard vocabularies do not say.
pub mod valise {
    terms! {
        "urn:valise:";
        SHEET = "Sheet",
        SLIDE = "Slide",
        CELL_COUNT = "cellCount",
        CHARACTER_COUNT = "characterCount",
        EDITING_DURATION = "editingDuration",
        GENERATOR = "generator",
        IMAGE_COUNT = "imageCount",
        OBJECT_COUNT = "objectCount",
        PARAGRAPH_COUNT = "paragraphCount",
        TABLE_COUNT = "tableCount",
    }
}
