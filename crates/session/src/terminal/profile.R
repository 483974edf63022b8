# Run once in a new R session, after the user's own profile. `mark` (the opening of a mark) and
# `receive` are in scope.

# Straight to the terminal, whatever `sink` has done.
tell <- function(...) {
  terminal <- file("/dev/tty", "w", raw = TRUE)
  on.exit(close(terminal))
  cat(..., sep = "", file = terminal)
}
marked <- function(text) paste0(mark, ";", text, "\a")
send <- function(kind, text) tell(marked("<"), text, marked(paste0(">", kind)))

mark_prompts <- function(...) {
  options(prompt = paste0("> ", marked("r-top")), continue = paste0("+ ", marked("r-more")))
  TRUE
}
mark_prompts()
addTaskCallback(mark_prompts, name = "repld")

# The handler still works when the user sets the option, and the option also sees stack overflows.
globalCallingHandlers(error = function(condition) tell(marked("error")))
if (is.null(getOption("error"))) options(error = function() tell(marked("error")))

show_files <- function(files, header, title, delete.file = FALSE) {
  for (file in files) writeLines(gsub("_\b", "", readLines(file, warn = FALSE), fixed = TRUE))
  if (delete.file) unlink(files)
}
options(
  pager = show_files, help_type = "text", menu.graphics = FALSE,
  browser = function(url) cat("No browser here. The page is at", url, "\n")
)
registerS3method("print", "vignette", function(x, ...) {
  source <- file.path(x$Dir, "doc", x$File)
  if (!nzchar(x$File) || !file.exists(source)) {
    stop("this vignette is only at ", file.path(x$Dir, "doc", x$PDF))
  }
  show_files(source)
  invisible(x)
})

# Plots are drawn on a device of ours that keeps a display list. Each page is rendered once, when it
# is complete.
open_png <- function(file) {
  dpi <- getOption("console.plot.dpi", getOption("console.plot.res", 96))
  width <- getOption("console.plot.width")
  height <- getOption("console.plot.height")
  units <- getOption("console.plot.units", if (max(width, height, 0) > 100) "px" else "in")
  scale <- switch(units, px = 1, cm = dpi / 2.54, mm = dpi / 25.4, dpi)
  width <- if (is.null(width)) 800 * dpi / 96 else width * scale
  height <- if (is.null(height)) width * getOption("console.plot.asp", 0.75) else height * scale
  grDevices::png(file, round(width), round(height), res = dpi)
}

scratch <- tempfile("repld-device")
sent <- NULL
rendering <- FALSE
our_device <- function() {
  is_ours <- function(device) identical(attr(device, "filepath"), scratch)
  which(vapply(.Devices, is_ours, NA))[1]
}

send_plot <- function() {
  if (is.na(our_device())) return(tell(marked("no-device")))
  current <- grDevices::dev.cur()
  rendering <<- TRUE
  on.exit({
    grDevices::dev.set(current)
    rendering <<- FALSE
  })
  grDevices::dev.set(our_device())
  plot <- grDevices::recordPlot()
  operation <- function(step) c(if (is.list(step[[2]][[1]])) step[[2]][[1]]$name, "grid")[1]
  operations <- vapply(plot[[1]], operation, "")
  settings <- c(
    "C_par", "C_layout", "C_plot_new", "C_plot_window", "palette", "palette2", "C_gridDirty",
    "C_newpage"
  )
  drawing <- as.list(plot[[1]])[!operations %in% settings]
  if (!length(drawing) || identical(drawing, sent)) return()
  sent <<- drawing
  file <- tempfile(fileext = ".png")
  on.exit(unlink(file), add = TRUE)
  open_png(file)
  tryCatch(suppressWarnings(grDevices::replayPlot(plot)), finally = grDevices::dev.off())
  if (file.exists(file)) send("png", paste(readBin(file, "raw", file.size(file)), collapse = ""))
}

before_page <- function(is_new_page) {
  if (!rendering && isTRUE(grDevices::dev.cur() == our_device()) && is_new_page) {
    send_plot()
    sent <<- NULL
  }
}
setHook("before.plot.new", function() before_page(graphics::par("page")))
setHook("before.grid.newpage", function() before_page(TRUE))
options(device = function(...) {
  open_png(scratch)
  grDevices::dev.control("enable")
  sent <<- NULL
  tell(marked("plotting"))
})

describe <- function(name) {
  if (bindingIsActive(name, globalenv())) return(c(name, "active binding", "", ""))
  value <- get(name, globalenv())
  size <- if (!is.null(dim(value))) {
    paste(dim(value), collapse = "x")
  } else if (!is.function(value)) {
    paste("len", length(value))
  } else {
    ""
  }
  summary <- if (is.function(value)) {
    paste0("(", toString(names(formals(value))), ")")
  } else if (is.list(value) && !is.null(names(value))) {
    paste("names:", toString(utils::head(names(value), 30)))
  } else if (is.atomic(value)) {
    toString(format(value[seq_len(min(length(value), 6))]))
  } else {
    ""
  }
  gsub("[[:cntrl:]]", " ", substr(c(name, class(value)[1], size, summary), 1, 80))
}
send_variables <- function() {
  row <- function(name) {
    paste(tryCatch(describe(name), error = function(error) c(name, "?", "", "")), collapse = "\t")
  }
  names <- ls(globalenv())
  # Describing tens of thousands would outlast the daemon's patience.
  only_named <- gsub("[[:cntrl:]]", " ", utils::head(names, -2000))
  rows <- c(sprintf("%s\t\t\t", only_named), vapply(utils::tail(names, 2000), row, ""))
  send("vars", paste(rows, collapse = "\n"))
}

# For input that is too much for R's console.
run <- function(length) {
  value <- NULL
  for (statement in parse(text = receive(length), keep.source = FALSE)) {
    result <- withVisible(eval(statement, globalenv()))
    value <- result$value
    if (result$visible) if (isS4(value)) methods::show(value) else print(value)
  }
  invisible(value)
}

quietly <- function(action) function() {
  last <- .Last.value
  tryCatch(action(), error = function(error) send("note", conditionMessage(error)))
  invisible(last)
}
options(repld = list(plot = quietly(send_plot), vars = quietly(send_variables), run = run))
