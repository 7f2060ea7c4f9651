package redistest

import (
	"context"
	"net"
)

// Migration is a Cluster slot on its way between two nodes, moved in the steps
// that redis-cli takes.
type Migration struct {
	cluster  *Cluster
	slot     int
	from, to *Server
}

// BeginMigration marks the slot of key as moving, and leaves its keys where they are.
func (c *Cluster) BeginMigration(key string, from, to *Server) *Migration {
	c.t.Helper()
	slot := int(from.Admin.ClusterKeySlot(context.Background(), key).Val())
	to.Do("cluster", "setslot", slot, "importing", from.Do("cluster", "myid"))
	from.Do("cluster", "setslot", slot, "migrating", to.Do("cluster", "myid"))
	return &Migration{cluster: c, slot: slot, from: from, to: to}
}

// MoveKeys moves the keys that the old node still has, and calls moved after each.
func (m *Migration) MoveKeys(moved func()) {
	m.cluster.t.Helper()
	host, port, _ := net.SplitHostPort(m.to.Addr)
	for _, key := range m.from.Admin.ClusterGetKeysInSlot(context.Background(), m.slot, 1000).Val() {
		m.from.Do("migrate", host, port, key, 0, 5000)
		moved()
	}
}

// Finish gives the slot to the new node. Its keys must have moved.
func (m *Migration) Finish() {
	m.cluster.t.Helper()
	owner := m.to.Do("cluster", "myid")
	m.to.Do("cluster", "setslot", m.slot, "node", owner)
	for _, node := range m.cluster.Nodes {
		node.Do("cluster", "setslot", m.slot, "node", owner)
	}
}

// MoveSlot migrates the slot of key, and calls midway while it belongs to neither node.
func (c *Cluster) MoveSlot(key string, from, to *Server, midway func()) {
	c.t.Helper()
	migration := c.BeginMigration(key, from, to)
	migration.MoveKeys(midway)
	migration.Finish()
}
