# Reference values for package stats, from R with forecast, boot and jsonlite.
# In this folder: Rscript stats_r.R > stats_r.json
suppressMessages({library(forecast); library(boot); library(jsonlite)})
set.seed(1)

series <- function(n, rho) round(as.numeric(filter(rnorm(n), rho, "recursive")), 3)
sides <- c(two_sided = "two.sided", less = "less", greater = "greater")

dm <- lapply(c(12, 75, 600), function(n) {
  first <- series(n, 0.6)
  second <- round(1.2 * series(n, 0.6), 3)
  grid <- expand.grid(horizon = c(1, 2, 5), power = 1:2, variance = c("rectangular", "bartlett"),
                      alternative = names(sides), stringsAsFactors = FALSE)
  for (i in seq_len(nrow(grid))) {
    g <- grid[i, ]
    # At h = 1 the two variances are one by definition, and some versions of
    # dm.test get the Bartlett weights wrong there. It warns of a negative variance.
    estimator <- if (g$variance == "bartlett" && g$horizon > 1) "bartlett" else "acf"
    test <- tryCatch(dm.test(first, second, sides[[g$alternative]], g$horizon, g$power, estimator),
                     warning = function(w) list(statistic = NA, p.value = NA))
    grid$statistic[i] <- unname(test$statistic)
    grid$p[i] <- unname(test$p.value)
  }
  list(first = first, second = second, tests = grid)
})

# The cosine test is the t-test of a mean whose variance comes from a regression on cosines.
cosine <- Map(function(n, horizon, df) {
  d <- series(n, 0.5) + 0.25
  basis <- sqrt(2 / n) * cos(pi * outer(seq_len(n) - 0.5, seq_len(df)) / n)
  statistic <- mean(d) / sqrt(mean(coef(lm(d ~ basis))[-1]^2) / n)
  list(d = d, horizon = horizon, df = df, statistic = statistic, p = 2 * pt(-abs(statistic), df))
}, c(5, 40, 40, 125, 1000), c(4, 1, 7, 1, 2), c(1, 4, 2, 10, 40))

p <- c(round(runif(12)^3, 4), 0.01, 0.01, 0, 1, NA)
adjusted <- sapply(c("holm", "bonferroni", "BH", "BY"), function(m) p.adjust(p, m, n = length(p)), simplify = FALSE)

x <- series(9, 0) + 0.5
t_tests <- lapply(names(sides), function(side) {
  test <- t.test(x, alternative = sides[[side]], conf.level = 0.9)
  list(x = x, alternative = side, statistic = unname(test$statistic), p = test$p.value, ends = as.numeric(test$conf.int))
})

probability <- sort(sample(999, 80)) / 1000
happened <- runif(80) < probability^2
fitted <- isoreg(probability, as.numeric(happened))$yf
brier <- function(q) mean((q - happened)^2)
corp <- list(probability = probability, happened = happened, fitted = fitted, brier = brier(probability),
             miscalibration = brier(probability) - brier(fitted),
             discrimination = brier(mean(happened)) - brier(fitted), uncertainty = brier(mean(happened)))

draws <- 199999
intervals <- function(b, kinds) {
  names <- c(perc = "percentile", bca = "bca", stud = "studentised")
  ends <- lapply(kinds, function(kind) {
    influence <- if (kind == "bca") empinf(data = b$data, statistic = b$statistic, type = "jack", stype = "i")
    tail(as.numeric(boot.ci(b, type = kind, L = influence)[[4]]), 2)
  })
  list(std_err = sd(b$t[, 1]), ends = setNames(ends, names[kinds]))
}
ratio <- function(sums, i) {
  s <- sums[i, 1]; n <- sums[i, 2]; k <- length(s); estimate <- sum(s) / sum(n)
  c(estimate, k / (k - 1) * sum((s - estimate * n)^2) / sum(n)^2)
}
of_ratio <- function(sums) intervals(boot(sums, ratio, draws), c("perc", "bca", "stud"))
skewed <- round(rexp(40), 3)
weights <- round(runif(40, 0.5, 2), 3)
groups <- sample(14, 40, replace = TRUE)
persistent <- series(100, 0.6)
bootstraps <- list(
  c(list(x = skewed, scheme = "independent"), of_ratio(cbind(skewed, 1))),
  c(list(x = skewed, denominators = weights, scheme = "independent"), of_ratio(cbind(skewed, weights))),
  c(list(x = skewed, groups = groups, scheme = "by_group"), of_ratio(rowsum(cbind(skewed, 1), groups))),
  c(list(x = persistent, block_length = 7, scheme = "circular"), intervals(tsboot(persistent, mean, draws, 7, "fixed"), "perc")),
  c(list(x = persistent, block_length = 7, scheme = "stationary"), intervals(tsboot(persistent, mean, 49999, 7, "geom"), "perc")))

made_with <- sprintf("R %s, forecast %s, boot %s", getRversion(), packageVersion("forecast"), packageVersion("boot"))
cat(toJSON(list(made_with = made_with, dm = dm, cosine = cosine, p = p, adjusted = adjusted, t_tests = t_tests,
                corp = corp, bootstraps = bootstraps), digits = NA, auto_unbox = TRUE, na = "null"), "\n", sep = "")
