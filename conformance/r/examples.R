# Writes the example of each help page to FOLDER/PACKAGE/PAGE.R, as `R CMD check` would run it.
folder <- commandArgs(TRUE)[1]
draft <- paste0(folder, ".draft")
for (package in c("base", "stats", "graphics")) {
  dir.create(file.path(draft, package), recursive = TRUE, showWarnings = FALSE)
  pages <- tools::Rd_db(package)
  for (name in names(pages)) {
    file <- file.path(draft, package, sub("Rd$", "R", basename(name)))
    tools::Rd2ex(pages[[name]], file, commentDonttest = TRUE)
  }
}
invisible(file.rename(draft, folder))
