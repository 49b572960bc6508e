//! The bridge, as a Node addon. `src/native.ts` describes it.

#![allow(missing_docs, reason = "the bridge documents each method, and napi generates more")]

pub mod utf8;

use std::sync::Arc;
use std::time::Duration;

use handwright::DiffMode;
use handwright_bridge::{self as bridge, Unit};
use napi::bindgen_prelude::{AsyncTask, Function, Utf16String};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, Error, Result, Task};
use napi_derive::napi;

fn thrown(fault: impl ToString) -> Error {
    Error::from_reason(fault.to_string())
}

#[napi(catch_unwind)]
pub fn place_diff(text: &[u8], is_ascii: bool, diff: Utf16String) -> Result<Vec<(u32, u32, String)>> {
    let splice = handwright::patch::place_diff(text, &utf8::to_string(&diff)?).map_err(thrown)?;
    let edits = bridge::edits(text, &splice, if is_ascii { Unit::Byte } else { Unit::Utf16 });
    // No JavaScript string is long enough to overflow.
    Ok(edits.into_iter().map(|(start, end, added)| (start as u32, end as u32, added)).collect())
}

#[napi(catch_unwind)]
pub fn create_text(diff: String) -> Result<String> {
    handwright::apply_diff("", &diff, DiffMode::Create).map_err(thrown)
}

#[napi]
pub struct Bridge(Arc<bridge::Bridge>);

#[napi]
impl Bridge {
    #[napi(constructor, catch_unwind)]
    pub fn new(setup: String) -> Result<Bridge> {
        Ok(Bridge(Arc::new(bridge::Bridge::open(&setup).map_err(thrown)?)))
    }

    #[napi]
    pub fn root(&self) -> String {
        self.0.root()
    }

    #[napi(catch_unwind)]
    pub fn tools(&self) -> Result<String> {
        self.0.tools().map_err(thrown)
    }

    #[napi(catch_unwind)]
    pub fn call(&self, wiring: String) -> Result<Call> {
        self.0.call(&wiring).map(Call).map_err(thrown)
    }

    #[napi]
    pub fn close(&self) -> AsyncTask<Closing> {
        AsyncTask::new(Closing(self.0.clone()))
    }
}

/// Closing is brief, so it alone may use libuv's pool.
pub struct Closing(Arc<bridge::Bridge>);

impl Task for Closing {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> Result<()> {
        self.0.close();
        Ok(())
    }

    fn resolve(&mut self, _: Env, (): ()) -> Result<()> {
        Ok(())
    }
}

#[napi]
pub struct Call(bridge::Call);

#[napi]
impl Call {
    #[napi(catch_unwind)]
    pub fn push(&self, piece: String) -> Result<Option<String>> {
        self.0.push(&piece).map_err(thrown)
    }

    #[napi]
    pub fn start(&self, request: String, wake: Function<(), ()>) -> Result<()> {
        let wake = wake.build_threadsafe_function().build()?;
        let wake = move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        };
        self.0.start(&request, wake).map_err(thrown)
    }

    #[napi]
    pub fn next(&self) -> Option<String> {
        self.0.next(Duration::ZERO)
    }

    #[napi]
    pub fn answer(&self, answer: String) -> Result<()> {
        self.0.answer(&answer).map_err(thrown)
    }

    #[napi]
    pub fn cancel(&self) {
        self.0.cancel();
    }
}
