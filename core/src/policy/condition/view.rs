//! Shows JSON to CEL in place. A copy in the crate's own lists and maps can take sixty times the size of the text.

use std::sync::OnceLock;

use cel::{
    ExecutionError, Value,
    common::{
        traits::{self, Container, Indexer, Iterable, Sizer},
        types::{CelBool, CelDouble, CelInt, CelNull, CelString, CelUInt, DYN_TYPE, Kind, LIST_TYPE, MAP_TYPE, Type},
        value::{CowVal, Val},
    },
};

use super::{Outcome, arithmetic::Numeric, compare};
use crate::call::{Json, Number};

pub fn of<'a>(json: &'a Json<'a>) -> Box<dyn Val + 'a> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(value) => Box::new(CelBool::from(*value)),
        Json::String(text) => Box::new(CelString::from(text.as_ref())),
        Json::Number(Number::Integer(digits)) => number(digits),
        Json::Number(other) => number(&other.to_string()),
        Json::Array(_) | Json::Object(_) => Box::new(View { json, items: OnceLock::new(), keys: OnceLock::new() }),
    }
}

/// A whole number is an integer however it was spelt, since its canonical spelling is one.
fn number(canonical: &str) -> Box<dyn Val> {
    if let Ok(int) = canonical.parse::<i64>() {
        Box::new(CelInt::from(int))
    } else if let Ok(uint) = canonical.parse::<u64>() {
        Box::new(CelUInt::from(uint))
    } else {
        Box::new(CelDouble::from(canonical.parse().unwrap_or(f64::NAN)))
    }
}

/// An array or an object.
#[derive(Debug)]
struct View<'a> {
    json: &'a Json<'a>,
    /// A loop borrows what it visits, so these two are filled when one begins.
    items: OnceLock<Box<[Item<'a>]>>,
    keys: OnceLock<Box<[CelString<'a>]>>,
}

/// An item of an array, in one word. It becomes a value when it is cloned, which is all that a loop does with it.
/// A function that looks at a list's items must clone them too, or reach them by index.
#[derive(Debug)]
struct Item<'a>(&'a Json<'a>);

impl Val for Item<'_> {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        of(self.0).equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        of(self.0)
    }
}

impl<'a> View<'a> {
    /// `None` where there is nothing at that key or index.
    fn find(&self, key: &dyn Val) -> Result<Option<&'a Json<'a>>, ExecutionError> {
        match (self.json, key.downcast_ref::<CelString<'_>>(), Numeric::of(key)) {
            (Json::Object(members), Some(key), _) => {
                let found = members.binary_search_by(|(other, _)| other.encode_utf16().cmp(key.encode_utf16()));
                Ok(found.ok().map(|index| &members[index].1))
            }
            (Json::Object(_), _, number) if number.is_some() || key.get_type().kind() == Kind::Boolean => Ok(None),
            (Json::Array(items), _, Some(index)) if index.as_double().fract() == 0.0 => {
                Ok(items.get(index.as_double() as usize).filter(|_| index.as_double() >= 0.0))
            }
            _ => Err(ExecutionError::UnexpectedType { got: key.get_type().name().into(), want: "key".into() }),
        }
    }

    fn at(&self, key: &dyn Val) -> Result<Box<dyn Val + 'a>, ExecutionError> {
        self.find(key)?.map(of).ok_or_else(|| match key.downcast_ref::<CelString<'_>>() {
            Some(key) => ExecutionError::no_such_key(key),
            None => ExecutionError::IndexOutOfBounds(Value::Null),
        })
    }
}

impl Val for View<'_> {
    fn get_type(&self) -> &Type {
        if matches!(self.json, Json::Array(_)) { &LIST_TYPE } else { &MAP_TYPE }
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    /// `compare` searches lists itself.
    fn as_container(&self) -> Option<&dyn Container> {
        matches!(self.json, Json::Object(_)).then_some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.get_type().kind() == other.get_type().kind() && compare::are_equal(self, other).unwrap_or(false)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        of(self.json)
    }
}

impl Container for View<'_> {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        self.find(key).map(|found| found.is_some())
    }
}

impl Indexer for View<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        Ok(CowVal::Owned(self.at(key)?))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.at(key)
    }
}

impl Sizer for View<'_> {
    fn size(&self) -> CelInt {
        let size = match self.json {
            Json::Array(items) => items.len(),
            Json::Object(members) => members.len(),
            _ => 0,
        };
        CelInt::from(size as i64)
    }
}

impl Iterable for View<'_> {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        match self.json {
            Json::Array(items) => Box::new(Each(self.items.get_or_init(|| items.iter().map(Item).collect()).iter())),
            Json::Object(members) => {
                let keys = || members.iter().map(|(key, _)| CelString::from(key.as_ref())).collect();
                Box::new(Each(self.keys.get_or_init(keys).iter()))
            }
            _ => Box::new(Each::<CelNull>([].iter())),
        }
    }
}

struct Each<'b, T>(std::slice::Iter<'b, T>);

impl<'b, 'v, T: Val + 'v> traits::Iterator<'b, 'v> for Each<'b, T> {
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        Some(self.0.next()?)
    }
}

/// The number of items in a list or a map, whether it is a view or the crate's own.
pub fn length(value: &dyn Val) -> usize {
    value.as_sizer().map_or(0, |sizer| *sizer.size() as usize)
}

/// The items of a list, whether it is a view or the crate's own.
pub fn items<'b, 'v>(list: &'b (dyn Val + 'v)) -> impl Iterator<Item = CowVal<'b, 'v>> {
    (0..length(list) as i64).map_while(move |index| list.as_indexer()?.get(&CelInt::from(index)).ok())
}

/// The keys of a map, whether it is a view or the crate's own.
pub fn keys<'b, 'v>(map: &'b (dyn Val + 'v)) -> impl Iterator<Item = &'b (dyn Val + 'v)> {
    let mut keys = map.as_iterable().map(Iterable::iter);
    std::iter::from_fn(move || keys.as_mut()?.next())
}
