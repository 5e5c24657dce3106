"""The estate's own certificate authority."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, name="Example Internal CA"):
        self._name, self._key = _name(name), ec.generate_private_key(ec.SECP256R1())
        self.pem = self._sign(
            self._name,
            self._key,
            3650,
            x509.BasicConstraints(ca=True, path_length=None),
            x509.KeyUsage(*[False] * 5, True, True, False, False),
        )

    def issue(self, name, address=None, days=80):
        """A certificate that ends in `days`, followed by its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName(name), *([x509.IPAddress(ip_address(address))] if address else [])]
        secret = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        signed = self._sign(_name(name), key, days, x509.SubjectAlternativeName(names))
        return signed + secret.decode()

    def _sign(self, subject, key, days, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=90),
            not_valid_after=now + timedelta(days=days),
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM).decode()
