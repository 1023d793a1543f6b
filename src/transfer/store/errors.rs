//! Why a request to the store failed, in words that hold no secret.
//!
//! The crate's own words quote the URL, which may be signed, and the server's answer, which may quote the credentials.

use std::{error::Error, io, time::Duration};

use regex::Regex;
use tokio::time::timeout;

use crate::{metrics::METRICS, text};

/// For a request that carries little.
const ANSWERS_WITHIN: Duration = Duration::from_secs(20);

pub async fn in_time<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    match timeout(ANSWERS_WITHIN, request).await {
        Ok(answer) => answer.map_err(described),
        Err(_) => Err(counted(format!("the store did not answer within {ANSWERS_WITHIN:?}"))),
    }
}

pub fn described(error: object_store::Error) -> io::Error {
    let message = format!("the store: {}", cause(&error));
    match error {
        object_store::Error::NotFound { .. } => io::Error::new(io::ErrorKind::NotFound, message),
        _ => counted(message),
    }
}

pub fn kept_nothing() -> io::Error {
    counted("the store took a file, and does not have it as it was sent".into())
}

fn counted(message: String) -> io::Error {
    METRICS.file_store_errors.inc();
    io::Error::other(message)
}

pub fn cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string();
    let find = |pattern| Some(Regex::new(pattern).ok()?.captures(&innermost)?.get(1)?.as_str());
    if innermost.starts_with("Server returned") {
        let words =
            [find(r"^Server returned non-2xx status code: (\d+[ A-Za-z]*)"), find(r"<Code>([A-Za-z.]{1,64})</Code>")];
        format!("it answered {}", Vec::from_iter(words.into_iter().flatten()).join(", "))
    } else if innermost == "URL scheme is not allowed" {
        "its endpoint has no TLS, which needs AWS_ALLOW_HTTP=true".into()
    } else {
        let words = innermost.split(' ').map(|word| if word.contains("://") { "…" } else { word });
        text::line(&Vec::from_iter(words).join(" "), 200)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_the_url_nor_the_servers_text_is_passed_on() {
        let refusal = "Server returned non-2xx status code: 403 Forbidden: <Error><Code>SignatureDoesNotMatch</Code>\
            <AWSAccessKeyId>hunter2</AWSAccessKeyId></Error>";
        assert_eq!(cause(&io::Error::other(refusal)), "it answered 403 Forbidden, SignatureDoesNotMatch");
        assert_eq!(cause(&io::Error::other("no answer for url (https://a/b?sig=hunter2)")), "no answer for url …");
    }
}
