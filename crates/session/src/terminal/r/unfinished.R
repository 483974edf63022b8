# Runs after profile.R. Says what code that was cancelled, failed or was debugged has left behind,
# as an export cannot get that by running it again.

most_bytes <- 65536
most_files <- 200
most_entries <- 20000
# Parts of errors that depend on more than the code.
from_outside <- "cannot open|no package called|does not exist|No such file|onnect|imeout|HTTP"
# After a call of one of these, any variable may have changed.
dynamic <- c("assign", "eval", "list2env", "load", "source", "sys.source")

parse_or_null <- function(text) {
  tryCatch(suppressWarnings(parse(text = text, keep.source = FALSE)), error = function(error) NULL)
}

is_assignment <- function(code) {
  is.call(code) && is.name(code[[1]]) && as.character(code[[1]]) %in% c("<-", "=", "<<-")
}

# The globals that it assigns, whole or in part.
assigned_by <- function(code, is_global) {
  if (!is.call(code)) return(character())
  name <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  target <- if (name == "<<-" || (is_global && name %in% c("<-", "=", "for"))) code[[2]]
  while (is.call(target)) target <- target[[2]]
  inner <- lapply(as.list(code), assigned_by, is_global && !name %in% c("function", "local"))
  c(as.character(target), unlist(inner))
}

texts_in <- function(code) {
  if (is.character(code)) return(as.character(utils::head(unclass(code), 50)))
  if (is.call(code) || is.list(code)) unlist(lapply(unclass(as.list(code)), texts_in), FALSE, FALSE)
}

# What `statements` may have changed, also by way of the user's functions.
reach_of <- function(statements) {
  globals <- ls(globalenv(), all.names = TRUE)
  globals <- globals[!vapply(globals, bindingIsActive, NA, globalenv())]
  rebound <- unlist(lapply(statements, assigned_by, TRUE))
  mentioned <- character()
  texts <- texts_in(statements)
  waiting <- unlist(lapply(statements, all.names))
  while (length(waiting <- setdiff(waiting, mentioned))) {
    mentioned <- c(mentioned, waiting)
    values <- mget(intersect(waiting, globals), globalenv())
    parts <- lapply(values, function(value) if (is.list(value)) utils::head(unclass(value), 50))
    values <- c(values, unlist(parts, recursive = FALSE))
    bodies <- lapply(Filter(is.function, values), body)
    rebound <- c(rebound, unlist(lapply(bodies, assigned_by, FALSE)))
    texts <- c(texts, texts_in(c(bodies, Filter(is.character, values))))
    waiting <- unlist(lapply(bodies, all.names))
  }
  if (any(dynamic %in% mentioned)) rebound <- c(rebound, globals)
  values <- mget(intersect(mentioned, globals), globalenv())
  if (any(grepl("^(:=|set|setattr|setkeyv?|setnames|setorderv?|setcolorder)$", mentioned))) {
    rebound <- c(rebound, names(Filter(function(value) inherits(value, "data.table"), values)))
  }
  rebound <- setdiff(intersect(rebound, globals), ".Random.seed")
  refilled <- setdiff(names(Filter(has_scope, values)), rebound)
  list(rebound = rebound, refilled = refilled, mentioned = mentioned, texts = unique(texts))
}

scope_of <- function(value) if (is.function(value)) environment(value) else value

# It is an environment of the user's making, or a function that keeps its state in one.
has_scope <- function(value) {
  scope <- scope_of(value)
  is.environment(scope) && !nzchar(environmentName(scope))
}

is_plain <- function(value) {
  (is.null(value) || is.atomic(value) || (is.list(value) && all(vapply(value, is_plain, NA)))) &&
    !isS4(value) && all(vapply(unname(attributes(value)), is_plain, NA))
}

# An expression for it, on one line. It is an error if there is none.
code_of <- function(value) {
  stopifnot(utils::object.size(value) <= most_bytes)
  if (is_plain(value)) {
    exactly <- c("keepNA", "keepInteger", "niceNames", "showAttributes", "digits17")
    code <- paste(deparse(value, 500, control = exactly), collapse = "")
    if (identical(eval(parse_or_null(code), baseenv()), value)) return(code)
  }
  # A data.table makes its own pointer again.
  has_pointer <- function(part) stopifnot(is.environment(part) || inherits(value, "data.table"))
  text <- rawToChar(serialize(value, NULL, ascii = NA, refhook = has_pointer))
  stopifnot(nchar(text, "bytes") <= 4 * most_bytes)
  sprintf("unserialize(charToRaw(%s))", encodeString(text, quote = '"'))
}

fields_of <- function(value) {
  scope <- scope_of(value)
  names <- ls(scope, all.names = TRUE)
  names <- names[!vapply(names, bindingIsActive, NA, scope)]
  fields <- Filter(Negate(is.function), mget(names, scope))
  stopifnot(!vapply(fields, is.environment, NA))
  fields
}

variable_rows <- function(reach) {
  room <- 8 * most_bytes
  row <- function(name, kind, part_of) {
    code <- if (room > 0) {
      tryCatch(code_of(part_of(get(name, globalenv()))), error = function(error) NULL)
    }
    room <<- room - sum(nchar(code, "bytes"))
    paste(if (is.null(code)) "lost" else kind, name, c(code, "")[1], sep = "\t")
  }
  c(
    vapply(reach$rebound, row, "", "rebound", identity),
    vapply(reach$refilled, row, "", "refilled", fields_of)
  )
}

# The files that the texts name, those in folders that they name, and those in the working folder.
changed_files <- function(reach, since) {
  texts <- as.character(reach$texts)
  texts <- texts[validEnc(texts) & nchar(texts, "bytes") <= 1000]
  waiting <- c(texts[grepl("[^./]", texts) & !grepl("^/(dev|proc|sys)", texts)], ".")
  paths <- character()
  while (length(waiting) && length(paths) < most_entries) {
    paths <- c(paths, waiting)
    is_of_tools <- basename(waiting) %in% c("node_modules", "renv", "site-packages", "target")
    waiting <- list.files(waiting[!is_of_tools & dir.exists(waiting)], full.names = TRUE)
  }
  paths <- unique(sub("^[.]/", "", utils::head(paths, most_entries)))
  # A file's time is that of the clock's last tick.
  info <- file.info(paths, extra_cols = FALSE)
  may_remove <- any(c("file.remove", "file.rename", "unlink") %in% reach$mentioned)
  is_new <- which(as.numeric(info$ctime) >= since - 0.02 & (may_remove | !info$isdir))
  changed <- paste0(paths, ifelse(info$isdir, "/", ""))[is_new]
  list(paths = changed, is_partial = length(waiting) || length(changed) > most_files)
}

file_rows <- function(reach, since) {
  changed <- changed_files(reach, since)
  paths <- utils::head(changed$paths, most_files)
  digests <- vapply(paths, .file_digest, 0L)
  c(sprintf("file\t%d\t%s", digests, paths), if (changed$is_partial) "more files")
}

# repld keeps the secrets among these out of an export.
environment_rows <- function() {
  values <- Sys.getenv()
  sprintf("environment\t%s\t%s", names(values), gsub("[[:cntrl:]]", "'", values, useBytes = TRUE))
}

# An export changes to the working folder, and stops after code that may have set one of the others.
setting_rows <- function(reach) {
  setters <- c("Sys.setenv", "Sys.setlocale", "Sys.unsetenv", "options")
  folder <- sprintf("set by\tthe working folder\tsetwd(%s)", code_of(getwd()))
  lost <- sprintf("lost\twhat %s() sets\t", intersect(setters, reach$mentioned))
  c(lost, if ("setwd" %in% reach$mentioned) folder)
}

# A long statement was typed as a name.
statements_in <- function(text) {
  loaded <- function(code) if (identical(code, quote(.repld_statement))) long_statement else code
  lapply(parse_or_null(text), loaded)
}

# Those of the last line that did not end.
unfinished_of <- function(statements) {
  if (!has_stopped) return(list())
  is_last_ended <- function(code) identical(deparse(code), deparse(last_ended))
  ended <- max(0, which(vapply(utils::head(statements, -1), is_last_ended, NA)))
  statements[seq_along(statements) > ended]
}

# The text has `number`, the statements since the debugger first stopped, those of the last line,
# and the lines that the debugger took. `since` is when the input began.
send_unfinished <- function(length, number, is_cancelled, since) suspendInterrupts({
  parts <- strsplit(paste0(receive(length), "\n"), "\001", fixed = TRUE)[[1]]
  stopifnot(parts[1] == number)
  last <- statements_in(parts[3])
  unfinished <- unfinished_of(last)
  debugged <- if (parts[4] != "\n") c(statements_in(parts[2]), last)
  rows <- if (length(last)) paste("unfinished", length(unfinished), length(debugged), sep = "\t")
  is_from_outside <- length(unfinished) && grepl(from_outside, geterrmessage(), useBytes = TRUE)
  if (length(debugged) || (length(unfinished) && (is_cancelled || is_from_outside))) {
    # An assignment is the last thing that its statement does.
    begun <- lapply(utils::head(unfinished, 1), function(code) {
      if (is_assignment(code)) code[[3]] else code
    })
    typed <- unlist(lapply(c(parts[4], strsplit(parts[4], "\n")[[1]]), statements_in))
    cause <- if (length(debugged) || is_cancelled) "unrepeatable" else "failed_from_outside"
    seed <- get0(".Random.seed", globalenv(), inherits = FALSE)
    reach <- reach_of(c(begun, debugged, typed))
    rows <- c(
      rows, paste0("cause\t", cause), variable_rows(reach), setting_rows(reach),
      file_rows(reach, since), environment_rows(),
      if (length(seed)) paste0("generator\t.Random.seed <- ", code_of(seed))
    )
  }
  send("left", enc2utf8(paste(rows, collapse = "\n")))
})

# An export that lacks this stops at that cell.
try_to_send_unfinished <- function(...) {
  tryCatch(suppressWarnings(send_unfinished(...)), error = function(error) NULL)
}
options(repld = c(getOption("repld"), left = quietly(try_to_send_unfinished)))
