package core

// Renew renews the decision's slots once, as its timer would.
func (d Decision) Renew() {
	if d.receipt != nil {
		d.receipt.renew()
	}
}

// StopRenewal stops that timer, as the death of its process would.
func (d Decision) StopRenewal() {
	if d.receipt != nil && d.receipt.renewal != nil {
		d.receipt.renewal.Stop()
	}
}
