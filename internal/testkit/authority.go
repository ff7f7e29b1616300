package testkit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
)

// An Authority is an RFC 3161 time-stamp authority on loopback.
type Authority struct {
	URL string
	// Roots holds its root certificate, and PEM is that as a file.
	Roots []*x509.Certificate
	PEM   []byte

	now    func() time.Time
	key    *ecdsa.PrivateKey
	signer *x509.Certificate
}

// NewAuthority starts an authority whose stamps state the time that now
// returns. Each change is applied to the certificate that signs them.
func NewAuthority(t testing.TB, now func() time.Time, changes ...func(*x509.Certificate)) *Authority {
	t.Helper()
	from, to := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	root, rootKey := certify(t, &x509.Certificate{Subject: pkix.Name{CommonName: "Test root"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil, nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Test authority"}, NotBefore: from, NotAfter: to,
		ExtraExtensions: KeyUsages(true, TimeStamping)}
	for _, change := range changes {
		change(template)
	}
	a := &Authority{Roots: []*x509.Certificate{root}, PEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), now: now}
	a.signer, a.key = certify(t, template, root, rootKey)
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// TimeStamping is the extended key usage of an authority.
var TimeStamping = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 8}

// KeyUsages returns the extended key usage extension, which package x509 never marks critical.
func KeyUsages(critical bool, usages ...asn1.ObjectIdentifier) []pkix.Extension {
	value, _ := asn1.Marshal(usages) // a bad one fails when the certificate is parsed
	return []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: critical, Value: value}}
}

// certify makes a key and its certificate, which signs itself if parent is nil.
func certify(t testing.TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	must(t, err)
	certificate, err := x509.ParseCertificate(encoded)
	must(t, err)
	return certificate, key
}

// ServeHTTP answers one request for a stamp.
func (a *Authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, _ := io.ReadAll(r.Body) // a short one fails to parse
	request, err := timestamp.ParseRequest(query)
	if err != nil || r.Header.Get("Content-Type") != "application/timestamp-query" {
		http.Error(w, "not a time-stamp query", http.StatusBadRequest)
		return
	}
	stamp := timestamp.Timestamp{HashAlgorithm: request.HashAlgorithm, HashedMessage: request.HashedMessage, Nonce: request.Nonce,
		Time: a.now().UTC(), Policy: asn1.ObjectIdentifier{1, 2, 3, 4}, AddTSACertificate: request.Certificates}
	reply, err := stamp.CreateResponseWithOpts(a.signer, a.key, crypto.SHA256)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Write(reply)
}
