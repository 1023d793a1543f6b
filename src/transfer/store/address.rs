//! The URL of a store, and the client for it.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use object_store::{
    BackoffConfig, ClientConfigKey, ObjectStore, ObjectStoreScheme, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey},
    local::LocalFileSystem,
    path::Path,
};
use url::Url;

const EXPECTED: &str = "expected s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER";
/// The crate's own limit of 30 s is on a whole request, which a download would not meet.
const TIMEOUTS: [(ClientConfigKey, &str); 2] =
    [(ClientConfigKey::Timeout, "24h"), (ClientConfigKey::ReadTimeout, "120s")];

/// It holds no secret.
pub struct Address {
    url: Url,
    scheme: ObjectStoreScheme,
    prefix: Path,
}

type Opened = (Arc<dyn ObjectStore>, Path, Option<PathBuf>);

impl Address {
    /// The error does not quote the text, which may have a password in it.
    pub fn parse(text: &str) -> Result<Address, &'static str> {
        let url = Url::parse(text).map_err(|_| EXPECTED)?;
        if url.password().is_some() || url.query().is_some() {
            return Err("credentials and options go in environment variables, and not in the URL");
        }
        let (scheme, prefix) = ObjectStoreScheme::parse(&url).map_err(|_| EXPECTED)?;
        Ok(Address { url, scheme, prefix })
    }

    /// Returns the client, the start of our keys, and the folder if the store is one.
    pub(super) fn open(&self) -> Result<Opened, String> {
        // It fails if there is a provider already, which is as good.
        #[expect(deprecated, reason = "kube has this provider too, and a process can have only one")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // These few retries save an upload from one lost part. The planner retries the rest, and says so in the status.
        let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
        let retry = RetryConfig { backoff, max_retries: 3, retry_timeout: Duration::from_secs(60) };
        macro_rules! open {
            ($builder:ident, $key:ident) => {{
                let builder = $builder::from_env().with_url(self.url.clone()).with_retry(retry);
                let builder =
                    TIMEOUTS.into_iter().fold(builder, |it, (key, time)| it.with_config($key::Client(key), time));
                Arc::new(builder.build().map_err(|error| super::errors::cause(&error))?)
            }};
        }
        let objects: Arc<dyn ObjectStore> = match self.scheme {
            ObjectStoreScheme::AmazonS3 => open!(AmazonS3Builder, AmazonS3ConfigKey),
            ObjectStoreScheme::GoogleCloudStorage => open!(GoogleCloudStorageBuilder, GoogleConfigKey),
            ObjectStoreScheme::MicrosoftAzure => open!(MicrosoftAzureBuilder, AzureConfigKey),
            ObjectStoreScheme::Local => return self.open_folder(),
            _ => return Err(EXPECTED.into()),
        };
        Ok((objects, self.prefix.clone(), None))
    }

    fn open_folder(&self) -> Result<Opened, String> {
        let folder = self.url.to_file_path().map_err(|()| EXPECTED)?;
        fs::create_dir_all(&folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        let objects = LocalFileSystem::new_with_prefix(&folder).map_err(|error| error.to_string())?;
        Ok((Arc::new(objects.with_fsync(true)), Path::default(), Some(folder)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_a_secret_is_refused_and_not_quoted() {
        for url in ["s3://key:hunter2@bucket", "az://dumps?sig=hunter2", "hunter2", "ftp://hunter2"] {
            assert!(Address::parse(url).is_err_and(|error| !error.contains("hunter2")), "{url}");
        }
        assert_eq!(Address::parse("s3://bucket/team/dumps/").unwrap().prefix.as_ref(), "team/dumps");
    }
}
