use kirch::{Error, Options, STACK_BYTES, Session, Silent};
use std::sync::{Arc, LazyLock};

/// Gives `work` a new session and the stack that the binary has, and renders its error.
pub fn in_session(work: impl FnOnce(&mut Session) -> Result<(), Error> + Send) {
    static POOL: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build().unwrap());
    thread_local!(static FRESH: Session = Session::new(Options::default(), Arc::new(Silent)));
    POOL.install(|| work(&mut FRESH.with(Session::clone)).map_err(|error| error.to_string()).ok());
}
