// A Go service under client_golang. The file `fault` says how it is broken.
package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The pool is database/sql's own, and needs no server behind it.
type idle struct{ driver.Conn }

func (idle) Connect(context.Context) (driver.Conn, error) { return idle{}, nil }
func (idle) Driver() driver.Driver                        { return nil }
func (idle) Close() error                                 { return nil }

var (
	pool  = sql.OpenDB(idle{})
	stock sync.Mutex
	files []*os.File
)

func price(reply http.ResponseWriter, request *http.Request) {
	fault, _ := os.ReadFile("fault")
	limited, cancel := context.WithTimeout(request.Context(), time.Second)
	defer cancel()
	connection, err := pool.Conn(limited)
	if err == nil && string(fault) != "pool" {
		connection.Close()
	}
	time.Sleep(10 * time.Millisecond)
	switch string(fault) {
	case "exceptions":
		_, err = os.ReadFile("prices")
	case "slow":
		time.Sleep(800 * time.Millisecond)
	case "threads":
		for i := 0; i < 20; i++ {
			go func() { make(chan int) <- 1 }()
		}
	case "files":
		stock.Lock()
		for i := 0; i < 5; i++ {
			file, _ := os.Open("fault")
			files = append(files, file)
		}
		stock.Unlock()
	case "hang":
		stock.Lock()
	}
	if err != nil {
		log.Print("error: no price: ", err)
		reply.WriteHeader(500)
	}
}

func main() {
	pool.SetMaxOpenConns(5)
	prometheus.MustRegister(collectors.NewDBStatsCollector(pool, "shop"))
	took := promauto.NewHistogramVec(
		prometheus.HistogramOpts{Name: "http_request_duration_seconds"}, []string{"code"})
	busy := promauto.NewGauge(prometheus.GaugeOpts{Name: "http_requests_in_flight"})
	http.Handle("/price", promhttp.InstrumentHandlerInFlight(
		busy, promhttp.InstrumentHandlerDuration(took, http.HandlerFunc(price))))
	http.Handle("/metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
