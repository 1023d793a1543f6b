//! Downloads a job's files from the operator, through the API server's proxy for its Service.

use std::{path::Path, time::Duration};

use http_body_util::BodyExt;
use indicatif::{ProgressBar, ProgressStyle};
use ring::{
    digest::{Context, SHA256},
    rand::{SystemRandom, generate},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::request::fresh_name;
use crate::{
    api::{
        self,
        download::{self, DownloadSpec, OFFSET_HEADER, SECRET_HEADER, VALID_FOR},
        error::ApiError,
        files::{FileRecord, is_fit_name},
        job::Job,
        names,
        page::Record,
    },
    backoff::Backoff,
    executor::{self, Collection, Request},
    plugin::{
        display::terminal::{complain, one_line},
        exec::folder::checksum,
        failure::{Failure, Result, cannot, failed, trying_to},
        interrupt::Interrupt,
        session::Session,
    },
    text,
    transfer::collect::{LocalFile, LocalFolder},
};

/// A download is given up after this long with nothing gained. It leaves time for the operator to restart.
const KEEP_TRYING: Duration = Duration::from_secs(60);

struct Downloader<'a> {
    session: &'a Session,
    job: &'a Job,
    /// The namespace and name of the operator's Service.
    service: (&'a str, &'a str),
    user: String,
    grant: Option<Grant>,
    progress: ProgressBar,
}

/// An `EphemeralJobDownload` of ours.
struct Grant {
    name: String,
    secret: String,
    made: Instant,
}

enum NotDownloaded {
    /// Another attempt may succeed.
    Passing(ApiError),
    /// The other files may still be fine.
    ThisFile(String),
    All(Failure),
}

/// A file gets its name only once its checksum is the record's.
pub async fn download(session: &Session, job: &Job, records: &[&Record], folder: &LocalFolder) -> Result<()> {
    let service = job.status.files_service.as_deref().and_then(|it| it.split_once('/'));
    let service = service.filter(|(namespace, name)| names::label(namespace).and(names::label(name)).is_ok());
    let service = service.ok_or_else(|| cannot("the job's status does not say which Service has its files"))?;
    let user = session.user_name().await.ok_or_else(|| cannot("the API server does not say who you are"))?;
    let files = || records.iter().flat_map(|record| record.files.iter().map(move |file| (record, file)));
    let style =
        ProgressStyle::with_template("[{bar:20}] {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}");
    let progress = ProgressBar::new(files().map(|(_, file)| file.bytes).fold(0, u64::saturating_add));
    let progress = progress.with_style(style.expect("the template is fixed").progress_chars("=> "));
    let mut downloader = Downloader { session, job, service, user, grant: None, progress: progress.clone() };

    let (mut interrupt, mut lacking) = (Interrupt::catch(true)?, 0);
    for (record, file) in files() {
        let folder = folder.of_pod(&record.namespace, &record.pod, &record.uid)?;
        let fetched = tokio::select! {
            fetched = downloader.fetch(&record.uid, file, &folder) => fetched,
            () = interrupt.first() => Err(NotDownloaded::All(failed("interrupted. The same command fetches the files that are left"))),
        };
        match fetched {
            Ok(()) => {}
            Err(NotDownloaded::ThisFile(why)) => {
                progress.suspend(|| complain(&one_line(&format!("{}/{}: {why}", record.name(), file.name), 1000)));
                lacking += 1;
            }
            Err(NotDownloaded::Passing(error)) => return Err(failed(trying_to("download the files")(error).message)),
            Err(NotDownloaded::All(failure)) => return Err(failure),
        }
    }
    progress.finish_and_clear();
    if lacking == 0 {
        Ok(())
    } else {
        Err(failed(format!("{lacking} of the {} files could not be saved", files().count())))
    }
}

/// A file on its way, which outlasts a broken connection.
struct Arriving {
    file: LocalFile,
    digest: Context,
    bytes: u64,
}

impl Downloader<'_> {
    async fn fetch(
        &mut self,
        pod_uid: &str,
        record: &FileRecord,
        folder: &Path,
    ) -> std::result::Result<(), NotDownloaded> {
        if is_fit_name(&record.name) && is_here(&folder.join(&record.name), record) {
            self.progress.inc(record.bytes);
            return Ok(());
        }
        let file =
            LocalFile::create(folder, &record.name).map_err(|error| NotDownloaded::ThisFile(error.to_string()))?;
        let mut arriving = Arriving { file, digest: Context::new(&SHA256), bytes: 0 };
        let (cluster, mut backoff, mut gained) = (&self.session.cluster, Backoff::default(), Instant::now());
        loop {
            let before = arriving.bytes;
            match self.carry_on(pod_uid, record, &mut arriving).await {
                Ok(()) => break,
                // The connection may break after the last byte, and the store would refuse to begin there.
                Err(NotDownloaded::Passing(_)) if arriving.bytes == record.bytes && record.bytes > 0 => break,
                Err(NotDownloaded::Passing(_)) if arriving.bytes > before => {
                    (backoff, gained) = (Backoff::default(), Instant::now())
                }
                Err(NotDownloaded::Passing(error)) if gained.elapsed() < KEEP_TRYING => {
                    if backoff.failures == 3 {
                        self.progress
                            .suspend(|| complain(&one_line(&format!("Still trying to download: {error}"), 500)));
                    }
                    backoff.fail(&error, cluster.now());
                }
                Err(other) => return Err(other),
            }
            sleep(cluster.time_until(backoff.until)).await;
        }
        if text::hex(arriving.digest.finish().as_ref()) != record.sha256 {
            return Err(altered());
        }
        arriving.file.finish().await.map_err(|error| NotDownloaded::All(error.into()))
    }

    async fn carry_on(
        &mut self,
        pod_uid: &str,
        record: &FileRecord,
        arriving: &mut Arriving,
    ) -> std::result::Result<(), NotDownloaded> {
        let grant = match self.grant.take().filter(|grant| grant.made.elapsed() < VALID_FOR / 2) {
            Some(grant) => grant,
            None => self.ask_for_grant().await?,
        };
        let (offset, (namespace, service)) = (arriving.bytes.to_string(), self.service);
        let (page, headers) = (
            download::path_of(&grant.name, pod_uid, &record.name),
            [(SECRET_HEADER, &*grant.secret), (OFFSET_HEADER, &offset)],
        );
        let mut body =
            self.session.cluster.open(Request::through_service(namespace, service, &page, &headers)).await.map_err(
                |error| match error.code {
                    Some(404) => NotDownloaded::ThisFile(error.message),
                    Some(403) if error.is_from_rbac() => NotDownloaded::All(not_a_downloader(&error)),
                    Some(401 | 403) => NotDownloaded::All(trying_to("download the files")(error)),
                    _ => NotDownloaded::Passing(error),
                },
            )?;
        self.grant = Some(grant);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| NotDownloaded::Passing(executor::unanswered(&error)))?;
            let Ok(bytes) = frame.into_data() else { continue };
            arriving.bytes += bytes.len() as u64;
            if arriving.bytes > record.bytes {
                return Err(altered());
            }
            arriving.digest.update(&bytes);
            arriving.file.write(&bytes).await.map_err(|error| NotDownloaded::All(error.into()))?;
            self.progress.inc(bytes.len() as u64);
        }
        Ok(())
    }

    async fn ask_for_grant(&self) -> std::result::Result<Grant, NotDownloaded> {
        let secret = generate::<[u8; 32]>(&SystemRandom::new())
            .map_err(|_| NotDownloaded::All(cannot("the system gives no random numbers")))?;
        let (id, kind, made) = (&self.job.id, api::downloads(), Instant::now());
        let grant = Grant { name: fresh_name(&id.name), secret: text::hex(&secret.expose()), made };
        let spec = DownloadSpec {
            namespace: id.namespace.clone(),
            job: id.name.clone(),
            job_uid: id.uid.to_string(),
            recipe: self
                .job
                .spec
                .as_ref()
                .ok()
                .and_then(|spec| Some(spec.recipe.as_ref()?.name.clone()))
                .unwrap_or_default(),
            user: self.user.clone(),
            secret_sha256: text::sha256(&grant.secret),
        };
        let object =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": grant.name}, "spec": spec});
        match self.session.cluster.write(Collection::new(&kind, None).create(&object)).await {
            Ok(_) => Ok(grant),
            Err(error) if error.is_from_rbac() => Err(NotDownloaded::All(not_a_downloader(&error))),
            Err(error) if error.is_refusal() => Err(NotDownloaded::All(trying_to("download the files")(error))),
            Err(error) => Err(NotDownloaded::Passing(error)),
        }
    }
}

fn altered() -> NotDownloaded {
    NotDownloaded::ThisFile(
        "what the store has is not what was collected: its SHA-256 differs from the record's".into(),
    )
}

fn not_a_downloader(error: &ApiError) -> Failure {
    cannot(format!("forbidden: only the groups in the chart's files.downloaders can reach the files ({error})"))
}

/// Whether an earlier download has saved it.
fn is_here(path: &Path, record: &FileRecord) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() == record.bytes)
        && checksum(path).is_ok_and(|sum| sum == record.sha256)
}
