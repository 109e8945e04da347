"""A fleet's keys and certificates, as the bytes of their files."""

import base64
import contextlib
import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_USES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


def new_authority() -> tuple[bytes, bytes]:
    """Its private key and its certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("forest-edge authority")
    certificate = (
        _certificate(name, name, key, "key_cert_sign", "crl_sign")
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    return _pem(key), certificate.public_bytes(serialization.Encoding.PEM)


def new_broker_certificate(hosts: Sequence[str], ca_key: bytes, ca_certificate: bytes) -> tuple[bytes, bytes]:
    """The broker's private key and its certificate."""
    key, authority = ec.generate_private_key(ec.SECP256R1()), x509.load_pem_x509_certificate(ca_certificate)
    signer = serialization.load_pem_private_key(ca_key, None)
    if not isinstance(signer, ec.EllipticCurvePrivateKey) or signer.public_key() != authority.public_key():
        raise ValueError("ca.key is not the key of ca.crt")
    certificate = (
        _certificate(_name("forest-edge broker"), authority.subject, key, "digital_signature")
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .sign(signer, hashes.SHA256())
    )
    return _pem(key), certificate.public_bytes(serialization.Encoding.PEM)


def new_update_key() -> bytes:
    return _pem(ed25519.Ed25519PrivateKey.generate())


def update_signer(pem: bytes) -> ed25519.Ed25519PrivateKey:
    key = serialization.load_pem_private_key(pem, None)
    if not isinstance(key, ed25519.Ed25519PrivateKey):
        raise ValueError("update.key is not an Ed25519 key")
    return key


def public_update_key(pem: bytes) -> str:
    """As `allow.update_key` takes it."""
    return base64.b64encode(update_signer(pem).public_key().public_bytes_raw()).decode()


def new_wireguard_key() -> bytes:
    return base64.b64encode(x25519.X25519PrivateKey.generate().private_bytes_raw())


def public_wireguard_key(private: bytes) -> str:
    key = x25519.X25519PrivateKey.from_private_bytes(base64.b64decode(private))
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def _certificate(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, *uses: str
) -> x509.CertificateBuilder:
    """Python 3.13 verifies strictly, and needs every extension that is added here and above."""
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        # A node with no real-time clock may wake in 1970, and nobody walks out to renew a certificate.
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
        .add_extension(x509.KeyUsage(**{use: use in uses for use in _USES}), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    with contextlib.suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
