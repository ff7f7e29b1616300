package stamp

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // the first form of the attribute has no other hash
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"

	"github.com/digitorus/pkcs7"
)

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
