//! Conversions for statement parameters and row values. The catalog stores only integers and text.

use std::borrow::Cow;

use crate::{DriveError, Result};

/// An SQL value. Booleans are the integers 0 and 1.
#[derive(Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    pub(super) fn to_static(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(*number),
            Self::Text(text) => Value::Text(text.to_string().into()),
        }
    }
}

pub trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

pub trait FromValue: Sized {
    /// Returns `None` if the value cannot be converted.
    fn from_value(value: Value<'_>) -> Option<Self>;
}

pub trait Params {
    fn values(&self) -> Vec<Value<'_>>;
}

pub trait Columns {
    fn count(&self) -> usize;
    fn value(&self, column: usize) -> Result<Value<'_>>;
}

pub struct Row<'a>(pub(super) &'a dyn Columns);

impl Row<'_> {
    pub fn get<T: FromValue>(&self, column: usize) -> Result<T> {
        T::from_value(self.0.value(column)?).ok_or_else(|| {
            let kind = std::any::type_name::<T>();
            DriveError::Catalog(format!(
                "the value in column {column} is not a valid {kind}"
            ))
        })
    }

    pub fn values(&self) -> Result<Vec<Value<'static>>> {
        (0..self.0.count()).map(|column| self.get(column)).collect()
    }
}

/// Builds a parameter list from values of different types.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$(&$value as &dyn $crate::sql::ToValue),*] as &[&dyn $crate::sql::ToValue]
    };
}

/// Implements the conversions that store a type in a column as JSON.
#[macro_export]
macro_rules! json_column {
    ($type:ty) => {
        impl $crate::sql::ToValue for $type {
            fn to_value(&self) -> $crate::sql::Value<'_> {
                let json = serde_json::to_string(self).expect("plain data always serializes");
                $crate::sql::Value::Text(json.into())
            }
        }

        impl $crate::sql::FromValue for $type {
            fn from_value(value: $crate::sql::Value<'_>) -> Option<Self> {
                serde_json::from_str(value.text()?).ok()
            }
        }
    };
}

impl Value<'_> {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }
}

impl<T: ToValue> Params for &[T] {
    fn values(&self) -> Vec<Value<'_>> {
        self.iter().map(T::to_value).collect()
    }
}

impl<T: ToValue, const N: usize> Params for [T; N] {
    fn values(&self) -> Vec<Value<'_>> {
        self.iter().map(T::to_value).collect()
    }
}

impl Params for (String, String) {
    fn values(&self) -> Vec<Value<'_>> {
        vec![self.0.to_value(), self.1.to_value()]
    }
}

impl Params for () {
    fn values(&self) -> Vec<Value<'_>> {
        Vec::new()
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl ToValue for $type {
            /// Saturates at `i64::MAX`. No stored value is larger, so comparisons are unaffected.
            fn to_value(&self) -> Value<'_> {
                Value::Integer(i128::from(*self).try_into().unwrap_or(i64::MAX))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value<'_>) -> Option<Self> {
                i128::from(value.integer()?).try_into().ok()
            }
        }
    )*};
}
integers!(i64, u64, u32);

impl ToValue for bool {
    fn to_value(&self) -> Value<'_> {
        Value::Integer((*self).into())
    }
}

impl FromValue for bool {
    fn from_value(value: Value<'_>) -> Option<Self> {
        Some(value.integer()? != 0)
    }
}

impl ToValue for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl ToValue for String {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl FromValue for String {
    fn from_value(value: Value<'_>) -> Option<Self> {
        value.text().map(str::to_owned)
    }
}

impl ToValue for Value<'_> {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(*number),
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
        }
    }
}

impl FromValue for Value<'static> {
    fn from_value(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Integer(number) => Self::Integer(number),
            Value::Text(text) => Self::Text(text.into_owned().into()),
        })
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            other => T::from_value(other).map(Some),
        }
    }
}
