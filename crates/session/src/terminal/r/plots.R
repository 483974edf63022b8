# Runs after profile.R. Plots are drawn on devices of ours that keep a display list. Each page is
# rendered when it is complete, when its device closes, or when the input ends.

# A spelling that tells our devices from any that the user opens on /dev/null.
nowhere <- "/dev/./null"
# For each of our devices, by its number: the size that was asked for, and the drawing last sent.
devices <- list()
rendering <- FALSE

# `inches` may have a width and a height, which come before the options.
open_png <- function(file, inches) {
  dpi <- getOption("console.plot.dpi", getOption("console.plot.res", 96))
  width <- getOption("console.plot.width")
  height <- getOption("console.plot.height")
  units <- getOption("console.plot.units", if (max(width, height, 0) > 100) "px" else "in")
  scale <- switch(units, px = 1, cm = dpi / 2.54, mm = dpi / 25.4, dpi)
  width <- c(inches$width * dpi, width * scale, 800 * dpi / 96)[1]
  height <- c(inches$height * dpi, height * scale, width * getOption("console.plot.asp", 0.75))[1]
  grDevices::png(file, round(width), round(height), res = dpi)
}

our_devices <- function() {
  which(vapply(.Devices, function(device) identical(attr(device, "filepath"), nowhere), NA))
}

drawing_in <- function(plot) {
  operation <- function(step) c(if (is.list(step[[2]][[1]])) step[[2]][[1]]$name, "grid")[1]
  settings <- c(
    "C_par", "C_layout", "C_plot_new", "C_plot_window", "palette", "palette2", "C_gridDirty",
    "C_newpage"
  )
  as.list(plot[[1]])[!vapply(plot[[1]], operation, "") %in% settings]
}

send_page <- function(number) {
  current <- grDevices::dev.cur()
  rendering <<- TRUE
  on.exit({
    grDevices::dev.set(current)
    rendering <<- FALSE
  })
  grDevices::dev.set(number)
  plot <- grDevices::recordPlot()
  drawing <- drawing_in(plot)
  if (!length(drawing) || identical(drawing, devices[[number]]$sent)) return()
  devices[[number]]$sent <<- drawing
  file <- tempfile(tmpdir = tempdir(check = TRUE), fileext = ".png")
  on.exit(unlink(file), add = TRUE)
  open_png(file, devices[[number]]$inches)
  tryCatch(suppressWarnings(grDevices::replayPlot(plot)), finally = grDevices::dev.off())
  if (file.exists(file)) send("png", paste(readBin(file, "raw", file.size(file)), collapse = ""))
}

# Trouble with a picture must not stop the code that drew it.
try_to_send_page <- quietly(send_page)

send_plots <- function() {
  if (!length(our_devices())) tell(marked("no-device"))
  for (number in our_devices()) try_to_send_page(number)
}

before_page_ends <- function(number = grDevices::dev.cur(), ends = TRUE) {
  if (!rendering && length(number) == 1 && number %in% our_devices() && ends) {
    try_to_send_page(number)
    devices[[number]]$sent <<- NULL
  }
}
setHook("before.plot.new", function() before_page_ends(ends = graphics::par("page")))
setHook("before.grid.newpage", function() before_page_ends())

# These two end a page as well.
run_first("grDevices", "dev.off", quote(getOption("repld.end_page", c)(which)))
run_first("grDevices", "replayPlot", quote(getOption("repld.end_page", c)()))
reg.finalizer(environment(send_plots), function(scope) send_plots(), onexit = TRUE)

# Our devices would send nothing without a display list, and turning one on empties it.
control_device <- grDevices::dev.control
options(repld.owns_device = function() grDevices::dev.cur() %in% our_devices())
run_first("grDevices", "dev.control", quote(
  if (!missing(displaylist) && isTRUE(getOption("repld.owns_device", c)())) {
    match.arg(displaylist)
    return(invisible())
  }
))

options(repld.end_page = before_page_ends, device = function(width = NULL, height = NULL, ...) {
  inches <- list(width = width, height = height)
  open_png(nowhere, inches)
  control_device("enable")
  devices[[grDevices::dev.cur()]] <<- list(inches = inches)
  tell(marked("plotting"))
})
