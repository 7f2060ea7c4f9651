package remote

import (
	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
)

// pipeline is a flight's calls, sorted into runs of the script. Its node pools it.
type pipeline struct {
	runs []run
	pipe redis.Pipeliner // of the node's client
	// sharded says whether the runs were sorted by client.
	sharded bool
	byKey   map[runKey]int
	codec   wire.Codec
}

// run is one run of the script.
type run struct {
	wire.Run
	jobs []*job
	// args is the whole command, whose first two say which script.
	args []any
	cmd  command
}

// runKey is what the jobs of one run have in common.
type runKey struct {
	op    counter.Op
	place location
}

// newPipeline sorts calls into runs, and encodes them.
func (n *node) newPipeline(calls []*call) *pipeline {
	s := n.store
	p, pooled := n.pipelines.Get().(*pipeline)
	if !pooled {
		p = &pipeline{pipe: n.client.Pipeline(), byKey: make(map[runKey]int)}
	}
	p.sharded = s.router.Sharded()
	for _, each := range calls {
		r := p.runFor(each.Job, s.place(&each.Job.Items[0]))
		r.jobs, r.Calls = append(r.jobs, each.Job), append(r.Calls, &each.Job.Call)
	}
	now := s.Now()
	for i := range p.runs {
		r := &p.runs[i]
		r.args = p.codec.AppendArgs(make([]any, 2, 8), &r.Run, s.Prefix, now)
	}
	return p
}

func (p *pipeline) runFor(j *job, place location) *run {
	k := runKey{j.Op, place}
	if index, found := p.byKey[k]; found && !j.alone {
		return &p.runs[index]
	}
	index := len(p.runs)
	if !j.alone {
		p.byKey[k] = index
	}
	if index == cap(p.runs) {
		p.runs = append(p.runs, run{})
	}
	p.runs = p.runs[:index+1] // This takes over the memory of an earlier flight's run.
	return &p.runs[index]
}

func (n *node) recyclePipeline(p *pipeline) {
	for i := range p.runs {
		r := &p.runs[i]
		r.Reset()
		clear(r.jobs)
		r.jobs, r.args, r.cmd = r.jobs[:0], nil, command{}
	}
	clear(p.byKey)
	p.runs = p.runs[:0]
	n.pipelines.Put(p)
}
