# The R peers of bench: Rscript peers.R JOB INPUT
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
shape <- as.integer(strsplit(basename(arguments[2]), "-")[[1]][2:3])
series <- matrix(readBin(arguments[2], "double", prod(shape), endian = "little"), nrow = shape[2])

package <- if (job == "dm") "forecast" else "boot"
suppressMessages(library(package, character.only = TRUE))
set.seed(1)
draws <- 10000
cores <- parallel::detectCores()
upper_end <- function(b) quantile(b$t[, 1], c(0.025, 0.975))[[2]]

run <- switch(job,
  dm = function() {
    test <- function(i) dm.test(series[, i], series[, shape[1] + 1 - i], h = 4, power = 1, varestimator = "bartlett")$p.value
    mean(p.adjust(vapply(seq_len(shape[1] / 2), test, 0), "holm"))
  },
  bootstrap = function() {
    upper_end(boot(series[, 1], function(x, i) mean(x[i]), draws, simple = TRUE, parallel = "multicore", ncpus = cores))
  },
  stationary = function() {
    upper_end(tsboot(series[, 1], mean, draws, l = 20, sim = "geom", parallel = "multicore", ncpus = cores))
  })

seconds <- c()
while (sum(seconds) < 0.3) {
  seconds <- c(seconds, system.time(answer <- run())[["elapsed"]])
}
cat(sprintf('{"label": "R %s, %s %s", "seconds": [%s], "answer": %.15g}\n',
            getRversion(), package, packageVersion(package), paste(seconds, collapse = ", "), answer))
