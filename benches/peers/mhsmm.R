# The mhsmm side of fits.py. Usage: Rscript mhsmm.R FRAMES.csv poisson|gamma
# Fits three Gaussian states, and prints the processor seconds and the log-likelihood.
suppressMessages(library(mhsmm))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], header = FALSE)
data <- structure(list(x = table[[2]], N = rle(table[[1]])$lengths), class = "hsmm.data")

set.seed(0)
levels <- sort(kmeans(data$x, 3, nstart = 5)$centers)
sojourn <- if (arguments[2] == "poisson") {
  list(lambda = rep(20, 3), shift = rep(1, 3), type = "poisson")
} else {
  list(shape = rep(4, 3), scale = rep(5, 3), type = "gamma")
}
start <- hsmmspec(rep(1 / 3, 3), (1 - diag(3)) / 2, list(mu = levels, sigma = rep(1, 3)),
                  sojourn, dens.emission = dnorm.hsmm)
time <- system.time(fit <- hsmmfit(data, start, mstep = mstep.norm, M = 200))
cat(time[["user.self"]] + time[["sys.self"]], tail(fit$loglik, 1), "\n")
