//! Ctrl-C: the first cancels the job, and the second leaves at once.

use std::{future::pending, io, thread};

use futures::{StreamExt, stream};
use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// Once this has been dropped, the first Ctrl-C leaves at once too.
pub struct Interrupt(Option<oneshot::Receiver<()>>);

impl Interrupt {
    /// With `any_end`, this also catches the signals of `kill` and of a terminal that closes.
    pub fn catch(any_end: bool) -> io::Result<Interrupt> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let listen = |kind| {
            let _inside = runtime.enter();
            signal(kind).map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context)))
        };
        let mut interrupts = listen(SignalKind::interrupt())?;
        let others = [SignalKind::terminate(), SignalKind::hangup()].into_iter().filter(|_| any_end);
        let mut others = stream::select_all(others.map(listen).collect::<io::Result<Vec<_>>>()?);
        let (first, receiver) = oneshot::channel();
        // Signals get a thread of their own, since the main one may be blocked on a full pipe.
        thread::spawn(move || {
            runtime.block_on(stream::select(&mut interrupts, &mut others).next());
            // Only Ctrl-C counts as a second signal, since a terminal that closes sends its signal twice.
            if first.send(()).is_ok() {
                runtime.block_on(interrupts.next());
            }
            std::process::exit(130);
        });
        Ok(Interrupt(Some(receiver)))
    }

    /// Waits for the first signal. After that, it never completes again.
    pub async fn first(&mut self) {
        let Some(receiver) = &mut self.0 else { return pending().await };
        _ = receiver.await;
        self.0 = None;
    }
}
