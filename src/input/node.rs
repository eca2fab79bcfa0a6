//! A typed value, and the ways to read it.

use std::{fmt::Display, path::PathBuf, str::FromStr, sync::Arc};

use super::{InputError, Place, Source, paths};

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Nothing,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// An entry of a map whose keys are fixed words.
pub struct Field<'a> {
    /// In lower case, with `_` for `-`.
    pub name: String,
    pub key: &'a Node,
    pub value: &'a Node,
}

impl Field<'_> {
    /// What was read from this field, if that is anything.
    pub fn filled<T>(&self, values: Vec<T>) -> Result<Vec<T>, InputError> {
        let empty =
            || self.key.error(format_args!("`{}` is empty: fill it or leave it out", self.name));
        Some(values).filter(|values| !values.is_empty()).ok_or_else(empty)
    }

    pub fn unknown<'a>(&self, kind: &str, valid: impl IntoIterator<Item = &'a str>) -> InputError {
        self.key.place.unknown(kind, self.key.text().unwrap_or_default(), valid)
    }
}

impl Node {
    pub fn from_flag(value: &str, flag: &Arc<Source>) -> Self {
        let place = Place { source: flag.clone(), position: None };
        Self { place, content: Content::Text(value.to_owned()) }
    }

    pub fn error(&self, message: impl Display) -> InputError {
        self.place.error(message)
    }

    pub fn expected(&self, wanted: impl Display) -> InputError {
        let found = match &self.content {
            Content::Nothing => "nothing".to_owned(),
            Content::Text(text) => format!("`{}`", text.chars().take(80).collect::<String>()),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        };
        self.error(format_args!("expected {wanted}, found {found}"))
    }

    /// With its spaces, and empty for a value that is left out.
    pub fn verbatim(&self) -> Result<&str, InputError> {
        match &self.content {
            Content::Text(text) => Ok(text),
            Content::Nothing => Ok(""),
            _ => Err(self.expected("one value")),
        }
    }

    /// Trimmed, and never empty.
    pub fn text(&self) -> Result<&str, InputError> {
        Some(self.verbatim()?.trim())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.expected("a value"))
    }

    /// A name that will be part of a cell's id.
    pub fn label(&self) -> Result<String, InputError> {
        Ok(self.text()?.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T, InputError> {
        self.text()?.parse().map_err(|error| self.error(error))
    }

    pub fn switch(&self) -> Result<bool, InputError> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true),
            "false" | "no" | "n" | "off" | "0" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn number(&self, least: u32, most: u32) -> Result<u32, InputError> {
        let number = self.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| self.expected(format_args!("a whole number from {least} to {most}")))
    }

    /// Which of `words` this is.
    pub fn position_in(&self, kind: &str, words: &[&str]) -> Result<usize, InputError> {
        let text = self.text()?;
        let position =
            words.iter().position(|word| word.eq_ignore_ascii_case(&text.replace('_', "-")));
        position.ok_or_else(|| self.place.unknown(kind, text, words.iter().copied()))
    }

    pub fn path(&self) -> Result<PathBuf, InputError> {
        Ok(paths::absolute(self.text()?, self.place.folder()))
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::Nothing => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn each<T>(
        &self,
        read: impl FnMut(&Self) -> Result<T, InputError>,
    ) -> Result<Vec<T>, InputError> {
        self.items().iter().map(read).collect()
    }

    /// A list's items as they are, or one string split as a shell would.
    pub fn arguments(&self) -> Result<Vec<String>, InputError> {
        match &self.content {
            Content::Text(text) => {
                shlex::split(text).ok_or_else(|| self.error("a quote is not closed"))
            }
            _ => self.each(|item| item.verbatim().map(str::to_owned)),
        }
    }

    /// For a program that runs in a scratch folder, so with its paths made absolute.
    pub fn program_arguments(&self) -> Result<Vec<String>, InputError> {
        let absolute = |argument: &String| paths::in_argument(argument, self.place.folder());
        Ok(self.arguments()?.iter().map(absolute).collect())
    }

    pub fn entries(&self) -> Result<&[(Self, Self)], InputError> {
        match &self.content {
            Content::Nothing => Ok(&[]),
            Content::Map(entries) => Ok(entries),
            _ => Err(self.expected("keys with values")),
        }
    }

    pub fn fields(&self) -> Result<Vec<Field<'_>>, InputError> {
        let mut names = std::collections::HashSet::new();
        let mut fields = Vec::new();
        for (key, value) in self.entries()? {
            let name = key.text()?.to_lowercase().replace('-', "_");
            if !names.insert(name.clone()) {
                return Err(key.error(format_args!("`{name}` is given twice")));
            }
            fields.push(Field { name, key, value });
        }
        Ok(fields)
    }
}
