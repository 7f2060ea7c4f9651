//go:build unix

package replay

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/cmd/weir/internal/accesslog"
	"github.com/weir/weir/internal/testkit/assert"
)

const browser = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

func writeCombined(w io.Writer, client string, at time.Time) {
	_, _ = fmt.Fprintf(w, "%s - - [%s] \"GET /api/items?page=2 HTTP/1.1\" 200 5120 \"-\" \"%s\"\n", client, at.Format("02/Jan/2006:15:04:05 -0700"), browser)
}

func writeCaddy(w io.Writer, client string, at time.Time) {
	_, _ = fmt.Fprintf(w, `{"level":"info","ts":%d.25,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"%s","remote_port":"41342",`+
		`"proto":"HTTP/2.0","method":"GET","host":"localhost","uri":"/api/items?page=2","headers":{"User-Agent":["%s"],"Accept":["*/*"]}},`+
		`"user_id":"","duration":0.0009,"size":5120,"status":200,"resp_headers":{"Server":["Caddy"]}}`+"\n", at.Unix(), client, browser)
}

// BenchmarkReplay streams generated lines through one rule. There are 100 in each second
// of the log, up to 30 s out of order, from 1,000 clients at a time, of whom one is new in
// every 10 lines. The figures include making the lines.
func BenchmarkReplay(b *testing.B) {
	b.Run("combined/1M", func(b *testing.B) { benchmark(b, 1e6, writeCombined) })
	b.Run("combined/10M", func(b *testing.B) { benchmark(b, 1e7, writeCombined) })
	b.Run("caddy/1M", func(b *testing.B) { benchmark(b, 1e6, writeCaddy) })
}

func benchmark(b *testing.B, lines int, write func(io.Writer, string, time.Time)) {
	runtime.GC()
	var peakHeap uint64
	started := cpuTime(b)
	for b.Loop() {
		log, pipe := io.Pipe()
		go func() {
			random, w := rand.New(rand.NewPCG(1, 2)), bufio.NewWriterSize(pipe, 64<<10)
			heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			for i := range lines {
				n := i/10 + random.IntN(1000)
				write(w, fmt.Sprintf("10.%d.%d.%d", n>>16, n>>8&255, n&255), opening.Add(time.Duration(i/100-random.IntN(30))*time.Second))
				if i%10_000 == 0 {
					metrics.Read(heap)
					peakHeap = max(peakHeap, heap[0].Value.Uint64())
				}
			}
			pipe.CloseWithError(w.Flush())
		}()
		report, err := Run(b.Context(), parsed(b, oneRule), "", []accesslog.Log{{Name: "generated", Reader: log}})
		assert.OK(b, err)
		assert.Equal(b, "requests", report.Requests, int64(lines))
	}
	b.ReportMetric(float64(lines*b.N)/b.Elapsed().Seconds(), "lines/s")
	b.ReportMetric((cpuTime(b)-started).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peakHeap)/1e6, "live-MB")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	assert.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
