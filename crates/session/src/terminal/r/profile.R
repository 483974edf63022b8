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
  # Without this, R prints no prompt.
  options(echo = TRUE)
  TRUE
}
mark_prompts()

# The last top-level statement that ran to its end, and whether a later one did not.
last_ended <- NULL
has_stopped <- FALSE
addTaskCallback(name = "repld", function(statement, ...) {
  last_ended <<- statement
  has_stopped <<- FALSE
  mark_prompts()
})

# Puts `statement` at the start of a function of R's own, which has no hook.
run_first <- function(package, name, statement) {
  namespace <- asNamespace(package)
  extended <- namespace[[name]]
  body(extended) <- call("{", statement, body(extended))
  attached <- lapply(intersect(search(), paste0("package:", package)), as.environment)
  for (home in c(namespace, attached)) {
    unlockBinding(name, home)
    assign(name, extended, home)
    lockBinding(name, home)
  }
}

# `source(echo = TRUE)`, Sweave and knitr copy the prompts into logs and documents, where our marks
# do not belong.
run_first("base", "getOption", bquote(
  if (is.character(x) && length(x) == 1L && !is.na(x) && (x == "prompt" || x == "continue")) {
    return(sub(.(paste0(mark, ".*")), "", .Options[[x]]))
  }
))

# The handler still works when the user sets the option, and the option also sees stack overflows.
note_error <- function(...) {
  has_stopped <<- TRUE
  tell(marked("error"))
}
globalCallingHandlers(error = note_error, interrupt = function(condition) has_stopped <<- TRUE)
if (is.null(getOption("error"))) options(error = note_error)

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

long_statement <- NULL

# Keeps one long statement as a promise, whose name is typed next.
load_statement <- function(length, number) {
  lines <- strsplit(suspendInterrupts(receive(length)), "\n", fixed = TRUE)[[1]]
  code <- lines[-1]
  source <- if (isTRUE(getOption("keep.source"))) srcfilecopy("", code)
  not_parsed <- function(condition) NULL
  parsed <- tryCatch(parse(text = code, srcfile = source), error = not_parsed, warning = not_parsed)
  if (lines[1] != number || length(parsed) != 1) return()
  long_statement <<- parsed[[1]]
  name <- ".repld_statement"
  forget <- as.call(list(rm, list = name, envir = .AutoloadEnv))
  do.call(delayedAssign, list(name, call("{", forget, parsed[[1]]), globalenv(), .AutoloadEnv))
  tell(marked("loaded"))
}

quietly <- function(action) function(...) {
  last <- .Last.value
  tryCatch(action(...), error = function(error) send("note", conditionMessage(error)))
  invisible(last)
}
options(repld = list(
  plot = quietly(send_plots), vars = quietly(send_variables), load = quietly(load_statement)
))
