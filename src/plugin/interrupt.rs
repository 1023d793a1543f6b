//! Ctrl-C: the first cancels the job, and the second leaves at once.

use std::{
    future::pending,
    io,
    process::{self, Command},
    thread,
    time::Duration,
};

use futures::{StreamExt, stream};
use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    time::sleep,
};

/// After `kill`, the results get this long to be printed. Their reader may be a pager that nobody reads.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// Once this has been dropped, the first Ctrl-C leaves at once too.
pub struct Interrupt {
    first: Option<oneshot::Receiver<()>>,
    /// Dropping it says that the work has ended.
    _working: oneshot::Sender<()>,
}

impl Interrupt {
    /// With `any_end`, this also catches [`ends`].
    pub fn catch(any_end: bool) -> io::Result<Interrupt> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (mut interrupts, mut others) = {
            let _inside = runtime.enter();
            (signal(SignalKind::interrupt())?, if any_end { ends()? } else { stream::pending().boxed() })
        };
        let ((first, receiver), (working, has_ended)) = (oneshot::channel(), oneshot::channel());
        let listen = async move {
            let is_killed = tokio::select! {
                _ = interrupts.recv() => false,
                _ = others.next() => true,
            };
            if first.send(()).is_err() {
                return 130;
            }
            let last_words = async {
                if !is_killed {
                    others.next().await;
                }
                _ = has_ended.await;
                sleep(LAST_WORDS).await;
            };
            // Only Ctrl-C counts as a second signal, since a terminal that closes sends its signal twice.
            tokio::select! {
                _ = interrupts.recv() => 130,
                () = last_words => 1,
            }
        };
        // Signals get a thread of their own, since the main one may be blocked on a full pipe.
        thread::spawn(move || process::exit(runtime.block_on(listen)));
        Ok(Interrupt { first: Some(receiver), _working: working })
    }

    /// Waits for the first signal. After that, it never completes again.
    pub async fn first(&mut self) {
        let Some(receiver) = &mut self.first else { return pending().await };
        _ = receiver.await;
        self.first = None;
    }
}

/// Catches the signal of `kill`, and that of a terminal that closes, unless this runs under `nohup`.
pub fn ends() -> io::Result<stream::BoxStream<'static, ()>> {
    // Safe Rust cannot ask whether a signal is ignored, but a child inherits that.
    let ignores_hangup = Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).status().is_ok_and(|it| it.success());
    let kinds = [SignalKind::terminate()].into_iter().chain((!ignores_hangup).then(SignalKind::hangup));
    let listen = |kind| signal(kind).map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context)));
    Ok(stream::select_all(kinds.map(listen).collect::<io::Result<Vec<_>>>()?).boxed())
}
