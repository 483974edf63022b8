# Of a folder's names, or a file's content. A large file must not have been written since.
.file_digest <- function(path) {
  if (!file.exists(path)) return(NA_integer_)
  is_folder <- dir.exists(path)
  # A pipe has no size, and must not be read.
  if (is_folder || file.size(path) == 0 || file.size(path) > 2^24) {
    about <- if (is_folder) list.files(path) else file.size(path)
    if (!is_folder && about) about <- c(about, as.numeric(file.mtime(path)))
    writeLines(as.character(about), path <- tempfile())
    on.exit(unlink(path))
  }
  strtoi(substr(tools::md5sum(path), 1, 7), 16L)
}
