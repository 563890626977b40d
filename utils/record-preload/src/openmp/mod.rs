//! OpenMP programs as their authors wrote them, through the runtime's tool interface, OMPT.
//!
//! The runtime's callbacks tell each thread which task it runs, and whether that waits. Of this a
//! signal handler reads one [`Scope`]: the context that started the task, and where on the stack the
//! task's frames end. The handler never calls the runtime, whose inquiry functions use thread-local
//! storage and follow pointers into teams that another thread may be freeing.

mod callbacks;
mod memo;
mod origin;
mod region;
mod runtime;
mod scope;
mod tasks;
mod tool;

pub(crate) use runtime::Runtime;
pub(crate) use scope::Scope;
pub(crate) use tasks::Tasks;
pub(crate) use tool::{look_for_other_tools, notice_library, notice_thread};
