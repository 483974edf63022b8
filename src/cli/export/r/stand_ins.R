# Each question gets the answer that it got in the session. NA is asked for again.
.answers <- character()

readline <- function(prompt = "") {
  answer <- .answers[1]
  .answers <<- .answers[-1]
  can_ask <- interactive() || isTRUE(getOption("jupyter.in_kernel"))
  if (is.na(answer) && can_ask) return(get("readline", parent.env(globalenv()))(prompt))
  cat(prompt, if (!is.na(answer)) "\n", sep = "")
  if (is.na(answer) && !isTRUE(getOption("export.unattended"))) answer <- readLines("stdin", 1)[1]
  if (is.na(answer)) stop("this needs an answer that the export does not have")
  answer
}

menu <- function(choices, graphics = FALSE, title = NULL) {
  if (!is.null(title)) cat(title, "\n")
  cat("", paste0(seq_along(choices), ": ", choices), "", sep = "\n")
  answer <- readline("Selection: ")
  if (answer %in% choices) match(answer, choices) else as.integer(answer)
}

# For each time that the debugger stopped, what was typed at it.
.typed <- list()

# It does not stop. In a script, it would take the lines that follow for its commands.
browser <- function(..., expr = TRUE) {
  if (!expr) return(invisible())
  frame <- parent.frame()
  lines <- unlist(.typed[1])
  .typed <<- .typed[-1]
  for (line in lines) utils::capture.output(try(eval(parse(text = line), frame), silent = TRUE))
}

debug <- function(...) invisible()

debugonce <- function(...) invisible()

undebug <- function(...) invisible()

# That code failed in the session, after it had changed things that later cells saw.
.fails <- function(code) {
  if (!inherits(try(code, silent = TRUE), "try-error")) {
    stop("this failed in the session and has now run to its end, so later cells would differ")
  }
}

# In place, as other variables may hold the same environment.
.refill <- function(holder, fields) {
  scope <- if (is.function(holder)) environment(holder) else holder
  is_field <- function(name) !bindingIsActive(name, scope) && !is.function(scope[[name]])
  gone <- setdiff(Filter(is_field, ls(scope, all.names = TRUE)), names(fields))
  if (length(gone)) rm(list = gone, envir = scope)
  invisible(list2env(fields, scope))
}

.expect_files <- function(cell, digests) {
  is_same <- vapply(names(digests), .file_digest, 0L) == digests
  for (path in names(digests)[!is_same %in% TRUE]) {
    stop(
      path, " is not as ", cell, " left it in the session, and that code does not run again. ",
      "Later cells could read something else. Put the file back here, or delete this line to go on"
    )
  }
}

# A document does not set .Last.value.
.remember <- function(code) {
  result <- withVisible(code)
  assign(".Last.value", result$value, globalenv())
  if (result$visible) result$value else invisible(result$value)
}

# A document runs in its own folder.
.work_in <- function(folder) {
  if (!dir.exists(folder)) return(invisible())
  if (!isTRUE(getOption("knitr.in.progress"))) return(setwd(folder))
  knitr::opts_knit$set(root.dir = normalizePath(folder))
}

# As in the session, the default device keeps what was drawn on it, so that it can be copied.
.record_plots <- function() {
  open <- match.fun(getOption("device"))
  options(device = function(...) {
    open(...)
    grDevices::dev.control("enable")
  })
}

# Gives a function that tells whether a cell's output is only the plot that it began with.
.watch_plot <- function() {
  is_setting <- function(step) {
    is.list(step[[2]][[1]]) && any(step[[2]][[1]]$name %in% c("C_par", "C_layout", "palette2"))
  }
  drawing_in <- function(plot) Filter(Negate(is_setting), as.list(plot[[1]]))
  if (grDevices::dev.cur() == 1) grDevices::dev.new()
  earlier <- drawing_in(grDevices::recordPlot())
  function(output) inherits(output, "recordedplot") && identical(drawing_in(output), earlier)
}

# As in the session, a cell can add to the plot, the layout or the file that an earlier one began.
.share_devices <- function() {
  if (isTRUE(getOption("knitr.in.progress"))) {
    knitr::opts_knit$set(global.device = TRUE)
    evaluate <- knitr::knit_hooks$get("evaluate")
    knitr::knit_hooks$set(evaluate = function(...) {
      is_old <- .watch_plot()
      Filter(Negate(is_old), evaluate(...))
    })
  } else if (isTRUE(getOption("jupyter.in_kernel"))) {
    .record_plots()
    imports <- parent.env(asNamespace("IRkernel"))
    unlockBinding("evaluate", imports)
    imports$evaluate <- function(..., output_handler) {
      is_old <- .watch_plot()
      show <- output_handler$graphics
      output_handler$graphics <- function(plot) if (!is_old(plot)) show(plot)
      evaluate::evaluate(..., output_handler = output_handler, new_device = FALSE)
    }
  }
}
