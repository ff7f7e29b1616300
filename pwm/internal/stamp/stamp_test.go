package stamp

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/pkcs7"

	"github.com/holdout/holdout/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sequence encodes its parts as one SEQUENCE.
func sequence(parts ...any) asn1.RawValue {
	var encoded [][]byte
	for _, part := range parts {
		encoded = append(encoded, must(asn1.Marshal(part)))
	}
	return asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: bytes.Join(encoded, nil)}
}

func attribute(oid asn1.ObjectIdentifier, ids ...any) pkcs7.Attribute {
	return pkcs7.Attribute{Type: oid, Value: sequence(sequence(ids...))}
}

// Each stamp is signed again with one thing changed. `openssl ts -verify`, where it is installed, must agree.
func TestTheRulesOfRFC3161(t *testing.T) {
	data := []byte("a checkpoint")
	_, genuine, err := Request(t.Context(), nil, testkit.NewAuthority(t, time.Now).URL, data)
	if err != nil {
		t.Fatal(err)
	}
	type attributes func(*x509.Certificate) []pkcs7.Attribute
	v1 := func(der []byte) pkcs7.Attribute {
		hash := sha1.Sum(der)
		return attribute(oidSigningCertificate, sequence(hash[:]))
	}
	id := func(der []byte, more ...any) any {
		hash := sha256.Sum256(der)
		return sequence(append([]any{hash[:]}, more...)...)
	}
	v2 := func(ids ...any) []pkcs7.Attribute {
		return []pkcs7.Attribute{attribute(oidSigningCertificateV2, ids...)}
	}
	withSerial := func(serial int64) attributes {
		return func(c *x509.Certificate) []pkcs7.Attribute {
			issuer := asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: c.RawIssuer}
			return v2(id(c.Raw, sequence(sequence(issuer), serial)))
		}
	}
	const serial, usage, naming = 7, "time stamping alone", "signing-certificate"
	good, stamping := withSerial(serial), testkit.KeyUsages(true, testkit.TimeStamping)
	serverAuth := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	for _, c := range []struct {
		name       string
		status     int
		usages     []pkix.Extension
		attributes attributes
		want       string
	}{
		{"granted", 0, stamping, good, ""},
		{"granted with modifications", 1, stamping, good, ""},
		{"rejected", 2, stamping, good, "did not grant"},
		{"waiting", 3, stamping, good, "did not grant"},
		{"a negative status", -1, stamping, good, "did not grant"},
		{"no usage", 0, nil, good, usage},
		{"not critical", 0, testkit.KeyUsages(false, testkit.TimeStamping), good, usage},
		{"a second usage", 0, testkit.KeyUsages(true, testkit.TimeStamping, serverAuth), good, usage},
		{"another usage", 0, testkit.KeyUsages(true, serverAuth), good, usage},
		{"an unknown second usage", 0, testkit.KeyUsages(true, testkit.TimeStamping, asn1.ObjectIdentifier{1, 2, 3}), good, usage},
		{"no attribute", 0, stamping, func(*x509.Certificate) []pkcs7.Attribute { return nil }, naming},
		{"no id", 0, stamping, func(*x509.Certificate) []pkcs7.Attribute { return v2() }, naming},
		{"SHA-1", 0, stamping, func(c *x509.Certificate) []pkcs7.Attribute { return []pkcs7.Attribute{v1(c.Raw)} }, ""},
		{"SHA-1 of another", 0, stamping, func(*x509.Certificate) []pkcs7.Attribute { return []pkcs7.Attribute{v1(data)} }, naming},
		{"SHA-256 of another", 0, stamping, func(*x509.Certificate) []pkcs7.Attribute { return v2(id(data)) }, naming},
		{"the signer second", 0, stamping, func(c *x509.Certificate) []pkcs7.Attribute { return v2(id(data), id(c.Raw)) }, naming},
		{"another serial number", 0, stamping, withSerial(serial + 1), naming},
		{"SHA-512", 0, stamping, func(c *x509.Certificate) []pkcs7.Attribute {
			hash := sha512.Sum512(c.Raw)
			return v2(sequence(sequence(pkcs7.OIDDigestAlgorithmSHA512), hash[:]))
		}, ""},
	} {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "Test authority"}, SerialNumber: big.NewInt(serial),
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), ExtraExtensions: c.usages}
		signer := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
		token := must(pkcs7.NewSignedData(genuine.token.Content))
		token.SetDigestAlgorithm(pkcs7.OIDDigestAlgorithmSHA256)
		token.SetContentType(oidTSTInfo)
		if err := token.AddSigner(signer, key, pkcs7.SignerInfoConfig{ExtraSignedAttributes: c.attributes(signer)}); err != nil {
			t.Fatal(err)
		}
		reply := must(asn1.Marshal(sequence(sequence(c.status), asn1.RawValue{FullBytes: must(token.Finish())})))

		s, err := Parse(reply)
		if err == nil {
			err = s.Verify([]*x509.Certificate{signer})
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		// OpenSSL passes over a usage that it does not know.
		if _, err := exec.LookPath("openssl"); err == nil && c.name != "an unknown second usage" {
			if output, err := verifyWithOpenSSL(t, data, reply, signer); (err == nil) != (c.want == "") {
				t.Errorf("%s: OpenSSL disagrees: %s", c.name, output)
			}
		}
	}
}

func verifyWithOpenSSL(t *testing.T, data, reply []byte, root *x509.Certificate) ([]byte, error) {
	cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields("ts -verify -data data -in reply -CAfile root")...)
	cmd.Dir = t.TempDir()
	for name, contents := range map[string][]byte{"data": data, "reply": reply, "root": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})} {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name), contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return cmd.CombinedOutput()
}
