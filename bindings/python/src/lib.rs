//! `handwright._native`: the bridge, as Python classes. `python/handwright/_native.pyi` describes them.

mod diff;
mod strings;
mod utf8;

use pyo3::pymodule;

#[pymodule]
mod _native {
    use std::time::Duration;

    use handwright::DiffMode;
    use handwright_bridge::{self as bridge, Fault};
    use pyo3::exceptions::{PyTypeError, PyValueError};
    use pyo3::prelude::*;
    use pyo3::types::PyString;

    use crate::diff;
    use crate::strings::Str;

    fn value_error(fault: Fault) -> PyErr {
        PyValueError::new_err(fault.to_string())
    }

    /// Applies a diff with no envelope to a text, as `agents.apply_diff` does. Raises ValueError if it does not fit.
    #[pyfunction]
    #[pyo3(signature = (input, diff, mode = "default"))]
    fn apply_diff<'py>(input: &Str<'py>, diff: &str, mode: &str) -> PyResult<Str<'py>> {
        match mode {
            "default" => diff::apply(input, diff),
            "create" => {
                let text = handwright::apply_diff("", diff, DiffMode::Create).map_err(diff::refusal)?;
                Ok(PyString::new(input.py(), &text))
            }
            _ => Err(PyValueError::new_err(format!("mode must be 'default' or 'create', not '{mode}'"))),
        }
    }

    #[pyclass(frozen)]
    struct Bridge(bridge::Bridge);

    #[pymethods]
    impl Bridge {
        #[new]
        fn new(py: Python, setup: &str) -> PyResult<Bridge> {
            py.detach(|| bridge::Bridge::open(setup)).map(Bridge).map_err(value_error)
        }

        fn root(&self) -> String {
            self.0.root()
        }

        fn tools(&self) -> PyResult<String> {
            self.0.tools().map_err(value_error)
        }

        fn call(&self, wiring: &str) -> PyResult<Call> {
            self.0.call(wiring).map(Call).map_err(value_error)
        }

        fn close(&self, py: Python) {
            py.detach(|| self.0.close());
        }
    }

    #[pyclass(frozen)]
    struct Call(bridge::Call);

    #[pymethods]
    impl Call {
        fn push(&self, py: Python, piece: &str) -> PyResult<Option<String>> {
            py.detach(|| self.0.push(piece)).map_err(value_error)
        }

        fn start(&self, py: Python, request: &str, wake: Option<Py<PyAny>>) -> PyResult<()> {
            // Waking fails only if the event loop or the interpreter has gone, and then nobody waits.
            let wake = move || {
                wake.as_ref().and_then(|wake| Python::try_attach(|py| drop(wake.call0(py))));
            };
            py.detach(|| self.0.start(request, wake)).map_err(value_error)
        }

        fn next(&self, py: Python, patience_ms: u64) -> Option<String> {
            let next = || self.0.next(Duration::from_millis(patience_ms));
            if patience_ms == 0 { next() } else { py.detach(next) }
        }

        fn answer(&self, answer: &str) -> PyResult<()> {
            self.0.answer(answer).map_err(|fault| PyTypeError::new_err(fault.to_string()))
        }

        fn cancel(&self) {
            self.0.cancel();
        }

        fn wait(&self, py: Python) {
            py.detach(|| self.0.wait());
        }
    }
}
