// Package stamp requests and verifies RFC 3161 time stamps. A stamp is an
// authority's whole reply, as `openssl ts -reply` writes it.
package stamp

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	_ "crypto/sha1" // the first form of the attribute has no other hash
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"
)

// MaxBytes bounds a stamp. One with a chain of three certificates has about 6,000 bytes.
const MaxBytes = 128 << 10

// oidTSTInfo is the content type that an authority signs.
var oidTSTInfo = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}

// A Stamp is a parsed reply. Its time means nothing until [Stamp.Verify] passes.
type Stamp struct {
	info  *timestamp.Timestamp
	token *pkcs7.PKCS7
}

// parsing guards a package variable that pkcs7.Parse writes without a lock.
var parsing sync.Mutex

// Parse reads a reply that granted a stamp.
func Parse(reply []byte) (s Stamp, err error) {
	parsing.Lock()
	defer parsing.Unlock()
	const notStamp = "it is not an RFC 3161 reply, or was cut short or saved as text"
	defer func() {
		if recover() != nil { // pkcs7 reads past the end of some malformed tokens
			err = errors.New(notStamp)
		}
	}()
	var outline struct {
		Status struct{ Code timestamp.Status }
		Token  asn1.RawValue `asn1:"optional"`
	}
	if rest, err := asn1.Unmarshal(reply, &outline); err != nil || len(rest) > 0 || len(reply) > MaxBytes {
		return Stamp{}, errors.New(notStamp)
	}
	if code := outline.Status.Code; code != timestamp.Granted && code != timestamp.GrantedWithMods {
		_, reason := timestamp.ParseResponse(reply)
		return Stamp{}, fmt.Errorf("the authority did not grant it: %q", cmp.Or(reason, errors.New("unknown status")))
	}
	s.info, err = timestamp.Parse(outline.Token.FullBytes)
	if err == nil {
		s.token, err = pkcs7.Parse(s.info.RawToken)
	}
	switch {
	case err != nil:
		return Stamp{}, fmt.Errorf("it was changed, or its signature cannot be checked: %q", err)
	case s.info.HashAlgorithm == crypto.SHA1:
		return Stamp{}, errors.New("it stamps a SHA-1 hash, which two texts can share")
	}
	return s, nil
}

// Time returns the latest time that the stamp allows: the stated one plus its accuracy.
func (s Stamp) Time() time.Time { return s.info.Time.Add(s.info.Accuracy.Abs()).UTC() }

// Of reports whether it is a stamp of data.
func (s Stamp) Of(data []byte) bool {
	hash := s.info.HashAlgorithm.New()
	hash.Write(data)
	return bytes.Equal(hash.Sum(nil), s.info.HashedMessage)
}

// Verify checks that a certificate for time stamping signed it, and led to one
// of the roots at the stamp's own time. Revocation is not checked.
func (s Stamp) Verify(roots []*x509.Certificate) error {
	opts := x509.VerifyOptions{
		Roots:         x509.NewCertPool(), // never nil, which would skip the chain
		Intermediates: x509.NewCertPool(),
		CurrentTime:   s.info.Time,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping},
	}
	for _, root := range roots {
		opts.Roots.AddCert(root)
	}
	for _, certificate := range s.token.Certificates {
		opts.Intermediates.AddCert(certificate)
	}
	// A reply carries the signer's certificate only if the request asked for it.
	token := *s.token
	token.Certificates = slices.Concat(token.Certificates, roots)
	signer := token.GetOnlySigner()
	var content asn1.ObjectIdentifier
	isStamp := token.UnmarshalSignedAttribute(pkcs7.OIDAttributeContentType, &content) == nil && content.Equal(oidTSTInfo)
	switch {
	case signer == nil:
		return errors.New("it does not carry its signer's certificate: give that among the roots")
	case !isStamp || s.info.Time.IsZero():
		return errors.New("what was signed is not a time stamp")
	case !onlyStamps(signer):
		return fmt.Errorf("its signer, %q, is not certified for time stamping alone, in a critical extension", signer.Subject)
	case !namesSigner(&token, signer):
		return fmt.Errorf("it lacks a signing-certificate attribute that matches its signer, %q", signer.Subject)
	}
	if _, err := signer.Verify(opts); err != nil {
		return fmt.Errorf("the given roots do not vouch for its signer, %q, at its time, %s: %w", signer.Subject, s.info.Time.UTC().Format(time.RFC3339), err)
	}
	if err := token.Verify(); err != nil {
		return fmt.Errorf("it does not match its signature: %q", err)
	}
	return nil
}

// Request sends the SHA-256 hash of data to the authority at url, and returns
// its reply if that answers this very request. A nil client waits 30 seconds, and follows no redirect.
func Request(ctx context.Context, client *http.Client, url string, data []byte) ([]byte, Stamp, error) {
	nonce, _ := rand.Int(rand.Reader, big.NewInt(math.MaxInt64)) // that reader never fails
	query, err := timestamp.CreateRequest(bytes.NewReader(data), &timestamp.RequestOptions{Hash: crypto.SHA256, Certificates: true, Nonce: nonce})
	if err != nil {
		return nil, Stamp{}, err
	}
	reply, err := post(ctx, client, url, query)
	if err != nil {
		return nil, Stamp{}, err
	}
	s, err := Parse(reply)
	switch {
	case err != nil:
		return nil, Stamp{}, fmt.Errorf("the reply is no stamp: %w", err)
	case !s.Of(data) || s.info.Nonce == nil || s.info.Nonce.Cmp(nonce) != 0:
		return nil, Stamp{}, errors.New("the reply answers another request")
	}
	return reply, s, nil
}

func post(ctx context.Context, client *http.Client, url string, query []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(query))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/timestamp-query")
	if client == nil {
		client = &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the authority answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return io.ReadAll(io.LimitReader(response.Body, MaxBytes+1))
}

var (
	oidExtendedKeyUsage     = asn1.ObjectIdentifier{2, 5, 29, 37}
	oidSigningCertificate   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	oidSigningCertificateV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
)

// onlyStamps applies RFC 3161, section 2.3. Package x509 would let other usages pass, or none.
func onlyStamps(signer *x509.Certificate) bool {
	critical := slices.ContainsFunc(signer.Extensions, func(e pkix.Extension) bool {
		return e.Id.Equal(oidExtendedKeyUsage) && e.Critical
	})
	alone := len(signer.ExtKeyUsage) == 1 && len(signer.UnknownExtKeyUsage) == 0
	return critical && alone && signer.ExtKeyUsage[0] == x509.ExtKeyUsageTimeStamping
}

// A certificateID is an ESSCertID, or the ESSCertIDv2 that RFC 5816 allows in its place.
type certificateID struct {
	Algorithm    pkix.AlgorithmIdentifier `asn1:"optional"`
	Hash         []byte
	IssuerSerial struct {
		Issuer asn1.RawValue
		Serial *big.Int
	} `asn1:"optional"`
}

// namesSigner reports whether the token has a signing-certificate attribute, and each
// that it has lists the signer first. Nothing else that is signed names the certificate.
func namesSigner(token *pkcs7.PKCS7, signer *x509.Certificate) bool {
	named := false
	for _, attribute := range token.Signers[0].AuthenticatedAttributes {
		hash := crypto.SHA256
		if attribute.Type.Equal(oidSigningCertificate) {
			hash = crypto.SHA1
		} else if !attribute.Type.Equal(oidSigningCertificateV2) {
			continue
		}
		var value struct{ IDs []certificateID }
		_, err := asn1.Unmarshal(attribute.Value.Bytes, &value)
		if err != nil || len(value.IDs) == 0 || !value.IDs[0].matches(signer, hash) {
			return false
		}
		named = true
	}
	return named
}

var hashesByOID = map[string]crypto.Hash{
	pkcs7.OIDDigestAlgorithmSHA1.String():   crypto.SHA1,
	pkcs7.OIDDigestAlgorithmSHA256.String(): crypto.SHA256,
	pkcs7.OIDDigestAlgorithmSHA384.String(): crypto.SHA384,
	pkcs7.OIDDigestAlgorithmSHA512.String(): crypto.SHA512,
}

// matches uses the given hash unless the id names its own.
func (id certificateID) matches(certificate *x509.Certificate, hash crypto.Hash) bool {
	if id.Algorithm.Algorithm != nil {
		hash = hashesByOID[id.Algorithm.Algorithm.String()]
	}
	if !hash.Available() {
		return false
	}
	digest := hash.New()
	digest.Write(certificate.Raw)
	serial := id.IssuerSerial.Serial
	return bytes.Equal(digest.Sum(nil), id.Hash) && (serial == nil || serial.Cmp(certificate.SerialNumber) == 0)
}
