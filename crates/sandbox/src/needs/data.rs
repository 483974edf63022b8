//! Fonts, downloaded models and the like.

use std::path::{Path, PathBuf};

use super::opener::Opener;
use crate::paths;

#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    ".repld/gists", ".fonts", ".fonts.conf", ".terminfo", ".TinyTeX", ".duckdb/extensions",
    ".keras/models", ".keras/datasets", ".keras/keras.json", ".ollama/models", ".EasyOCR/model",
    ".cmdstan",
];
const IN_CONFIG: &[&str] = &["fontconfig"];
const IN_DATA: &[&str] = &["fonts"];
/// The program's cache is in its temp folder, which gets a link to each of these.
#[rustfmt::skip]
const IN_CACHE: &[&str] = &[
    "torch/hub", "torch/sentence_transformers", "whisper", "clip", "chroma/onnx_models",
    "ms-playwright", "R/renv/cache",
];
/// Not its `token`.
const OF_HUGGING_FACE: &[&str] = &["hub", "datasets", "modules"];
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "HF_HUB_CACHE", "HF_DATASETS_CACHE", "SENTENCE_TRANSFORMERS_HOME", "TORCH_HOME", "NLTK_DATA",
    "TIKTOKEN_CACHE_DIR", "PLAYWRIGHT_BROWSERS_PATH", "MATPLOTLIBRC",
];

/// Returns the links to make in the temp folder.
pub fn open(opener: &mut Opener) -> Vec<(PathBuf, PathBuf)> {
    let sandbox = opener.sandbox();
    for path in VARIABLES.iter().filter_map(|name| sandbox.path_in(name)) {
        opener.open(&path);
    }
    let (Some(home), Some(config), Some(data), Some(cache)) = (
        sandbox.home(),
        sandbox.config_folder(),
        sandbox.data_folder(),
        sandbox.cache_folder(),
    ) else {
        return Vec::new();
    };
    opener.open_each(home, IN_HOME);
    opener.open_each(&config, IN_CONFIG);
    opener.open_each(&data, IN_DATA);
    let models = sandbox.path_in("HF_HOME");
    let models = models.unwrap_or_else(|| cache.join("huggingface"));
    opener.open_each(&models, OF_HUGGING_FACE);

    let mut links = Vec::new();
    for name in IN_CACHE {
        links.push((Path::new("cache").join(name), cache.join(name)));
    }
    let chosen = sandbox.path_in("MPLCONFIGDIR");
    let [settings, fonts] =
        [config, cache].map(|usual| chosen.clone().unwrap_or(usual.join("matplotlib")));
    for file in files_of_matplotlib(&settings, &fonts) {
        let name = file.file_name().unwrap_or_default();
        links.push((Path::new("matplotlib").join(name), file));
    }
    links.retain(|(_, target)| target.exists());
    for (_, target) in &links {
        opener.open(target);
    }
    links
}

/// Without its list of fonts, the first plot of each session would wait for a new one.
fn files_of_matplotlib(settings: &Path, cache: &Path) -> Vec<PathBuf> {
    let mut files = vec![settings.join("matplotlibrc"), settings.join("stylelib")];
    for entry in paths::entries(cache) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("fontlist-") && name.ends_with(".json") {
            files.push(entry.path());
        }
    }
    files
}
