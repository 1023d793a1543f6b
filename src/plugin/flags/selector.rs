//! kubectl's `-l`. The API server checks each key and value when the pods are listed.

use crate::api::selector::{Operator, Requirement, Selector};

#[derive(Clone, Default)]
pub struct Typed {
    pub selector: Selector,
    /// Terms such as `shard>3`. A job's selector cannot hold them, so the job names the pods that meet them now.
    pub comparisons: Vec<String>,
}

pub fn parse(text: &str) -> Result<Typed, String> {
    if text.trim().is_empty() {
        return Err("an empty selector would pick every pod; for that, pass --all-pods".into());
    }
    let mut is_in_set = false;
    let terms = text.split(|character| {
        is_in_set = character == '(' || is_in_set && character != ')';
        character == ',' && !is_in_set
    });
    let mut typed = Typed::default();
    for term in terms.map(str::trim) {
        let compared = term.split_once(['<', '>']).filter(|(_, number)| number.trim().parse::<i64>().is_ok());
        typed.comparisons.extend(compared.map(|_| term.to_owned()));
        let malformed =
            || format!("{term:?} is not key=value, key!=value, key in (a,b), key notin (a,b), key>1, key or !key");
        typed.selector.require(requirement(compared.map_or(term, |(key, _)| key)).ok_or_else(malformed)?);
    }
    Ok(typed)
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
        let (key, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let operator =
            [("in", Operator::In), ("notin", Operator::NotIn)].into_iter().find(|(word, _)| *word == operator)?.1;
        (key, operator, set.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let word = |text: &str| {
        Some(text.trim().to_owned()).filter(|it| it.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it)))
    };
    Some(Requirement {
        key: word(key).filter(|key| !key.is_empty())?,
        operator,
        values: values.into_iter().map(word).collect::<Option<_>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_written_back() {
        for (typed, written) in [
            ("app=web", "app=web"),
            (" app == web , example.com/tier=a.b ", "app=web,example.com/tier=a.b"),
            ("app=", "app="),
            ("app!=web", "app notin (web)"),
            ("a in (x, y),b notin(z),c,! d", "a in (x,y),b notin (z),c,!d"),
            ("in in (in)", "in=in"),
            ("app=web,app=db", "app=web,app in (db)"),
        ] {
            assert_eq!(parse(typed).unwrap().selector.to_string(), written);
        }
    }

    #[test]
    fn what_is_malformed_is_refused_and_never_read_as_wider() {
        for typed in [
            "",
            " ",
            ",",
            "a,",
            "=b",
            "!",
            "a b",
            "a=b=c",
            "a===b",
            "!a=b",
            "a in b",
            "a in (b",
            "a in (b))",
            "a (b)",
            "a IN (b)",
            "a>b",
            "a>=1",
        ] {
            assert!(parse(typed).is_err(), "{typed:?}");
        }
    }
}
