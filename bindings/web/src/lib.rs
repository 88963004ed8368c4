//! The playground's engine, for `page/worker.js`.

use warpstep::playground::{self, Playground};
use wasm_bindgen::prelude::*;

/// Milliseconds between two words of progress.
const PROGRESS_INTERVAL: f64 = 100.0;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;

    #[wasm_bindgen(js_name = tellProgress)]
    fn tell_progress(json: &str);

    #[wasm_bindgen(js_name = tellPanic)]
    fn tell_panic(message: &str);
}

/// Answers a page's requests.
#[wasm_bindgen]
pub struct Engine(Playground);

#[wasm_bindgen]
impl Engine {
    /// There is one for each worker.
    pub fn start() -> Self {
        // A panic and a lack of memory both end in a trap. This tells them apart.
        std::panic::set_hook(Box::new(|panic| tell_panic(&panic.to_string())));
        Self(Playground::default())
    }

    /// Both are JSON. An error is a sentence for the user.
    pub fn answer(&mut self, request: &str) -> Result<String, String> {
        let mut told = now();
        self.0.answer(request, &mut |progress| {
            if now() - told > PROGRESS_INTERVAL {
                tell_progress(&progress());
                told = now();
            }
        })
    }
}

/// The text of a file, in whatever encoding it was saved.
#[wasm_bindgen]
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    playground::decode(bytes)
}
