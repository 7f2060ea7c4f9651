package core

// Renew renews the decision's slots once, as its timer would.
func (l *Limiter) Renew(d Decision) error {
	if d.receipt == nil {
		return nil
	}
	return d.receipt.renew()
}
