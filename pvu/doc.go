// Package pvu validates a forecaster of time series under PVU-BS 1.0.
package pvu
