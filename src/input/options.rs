//! Reads build options by their [`Kind`].

use super::{Content, Field, InputError, Node, paths};
use crate::cuda::options::{BuildOptions, Key, Kind, OPTIONS, Row, Value};

/// Adds a field to `options`. `other_keys` are what else may stand there, for the error message.
pub fn add(
    options: &mut BuildOptions,
    field: &Field,
    other_keys: &[&str],
) -> Result<(), InputError> {
    let Some(row) = OPTIONS.iter().find(|row| row.name == field.name) else {
        let names = other_keys.iter().copied().chain(OPTIONS.iter().map(|row| row.name));
        return Err(field.unknown(if other_keys.is_empty() { "option" } else { "key" }, names));
    };
    options.add(row.key, value(row, field.value)?);
    Ok(())
}

/// Reads a map that holds nothing but options.
pub fn read(node: &Node) -> Result<BuildOptions, InputError> {
    let mut options = BuildOptions::default();
    node.fields()?.iter().try_for_each(|field| add(&mut options, field, &[]))?;
    Ok(options)
}

/// Reads `17`, `c++17` or `3` as the `std` option spells it.
pub fn standard(node: &Node) -> Result<String, InputError> {
    let Kind::Choice(standards) = Key::Std.row().kind else { unreachable!("`std` is a choice") };
    let text = node.text()?.to_ascii_lowercase();
    let year = format!("{:0>2}", text.trim_start_matches("c++"));
    if standards.contains(&year.as_str()) {
        Ok(year)
    } else if text.starts_with("gnu++") {
        Err(node.error("for a GNU dialect, give `std` its number and add `extensions: true`"))
    } else {
        Err(node.expected(format_args!("one of {}", standards.join(", "))))
    }
}

fn value(row: &Row, node: &Node) -> Result<Value, InputError> {
    let folder = node.place.folder();
    Ok(match (row.key, row.kind) {
        (Key::Std, _) => Value::Word(standard(node)?),
        (Key::Defines, _) => Value::List(defines(node)?),
        (Key::Libraries, _) => Value::List(libraries(node)?),
        (_, Kind::Switch) => Value::Switch(node.switch()?),
        (_, Kind::Choice(words)) => {
            Value::Word(words[node.position_in(row.name, words)?].to_owned())
        }
        (_, Kind::Number(least, most)) => Value::Word(node.number(least, most)?.to_string()),
        (key, Kind::List) => {
            let signs: &[&str] =
                if key == Key::HostFlags { &["@"] } else { &["--options-file", "-optf"] };
            let flags = paths::with_options_files(node.arguments()?, signs, folder);
            Value::List(paths::in_flags(&flags, folder))
        }
        (_, Kind::Folders) => {
            Value::List(node.each(|item| Ok(item.path()?.display().to_string()))?)
        }
        (_, Kind::Map) => {
            Value::Map(node.entries()?.iter().map(variable).collect::<Result<_, _>>()?)
        }
    })
}

fn variable((key, value): &(Node, Node)) -> Result<(String, String), InputError> {
    let (name, text) = (key.text()?, value.verbatim()?);
    if name.contains(['=', '\0']) || text.contains('\0') {
        return Err(key.expected("a variable, as in `NAME: value`"));
    }
    Ok((name.to_owned(), paths::in_variable(name, text, value.place.folder())))
}

fn defines(node: &Node) -> Result<Vec<String>, InputError> {
    let define = |(name, value): &(Node, Node)| match value.content {
        Content::Nothing => Ok(name.text()?.to_owned()),
        _ => Ok(format!("{}={}", name.text()?, value.verbatim()?)),
    };
    if matches!(node.content, Content::Text(_)) && node.text()?.contains(char::is_whitespace) {
        return Err(node.error("this may be one macro or several: write a list, as in [A, B=1]"));
    }
    let groups = node.each(|item| match &item.content {
        Content::Map(entries) => entries.iter().map(define).collect(),
        _ => Ok(vec![item.text()?.trim_start_matches("-D").to_owned()]),
    })?;
    Ok(groups.concat())
}

fn libraries(node: &Node) -> Result<Vec<String>, InputError> {
    let words = node.arguments()?;
    let names = words.iter().flat_map(|word| word.split(',')).map(str::trim);
    let name = |name: &str| match name.contains('/') {
        true => Err(node.error(format_args!("`{name}` is a path: put it under `link_flags`"))),
        false => Ok(name.trim_start_matches("-l").to_owned()),
    };
    names.filter(|name| !name.is_empty()).map(name).collect()
}
