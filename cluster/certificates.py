"""Mutual TLS: a private authority, and one certificate for each role in a cluster."""

import os
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError

ROLES = ("scheduler", "worker", "client")
AUTHORITY = "authority.pem"
_AUTHORITY_NAME = "orchestrator cluster authority"


def check_certificates(folder: Path, role: str) -> None:
    for path in (folder / AUTHORITY, folder / f"{role}.pem"):
        if not path.is_file():
            raise InputError(
                f"--tls: {path} is missing; make it with `orchestrator cluster certificates`"
            )
    try:
        context = ssl.create_default_context(cafile=folder / AUTHORITY)
        context.load_cert_chain(folder / f"{role}.pem")
    except OSError as error:
        raise InputError(
            f"--tls: {AUTHORITY} or {role}.pem in {folder} cannot be used ({error}); copy it again"
        ) from error


def security_settings(folder: Path | str | None, role: str) -> dict[str, Any]:
    """The arguments of `distributed.Security` for one role."""
    if folder is None:
        return {}
    return {
        "require_encryption": True,
        "tls_ca_file": str(Path(folder, AUTHORITY).resolve()),
        f"tls_{role}_cert": str(Path(folder, f"{role}.pem").resolve()),
    }


def make_certificates(folder: Path, days: int) -> None:
    """The authority's key is never written, so nobody can add a member later."""
    try:
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import (
            Encoding,
            NoEncryption,
            PrivateFormat,
        )
    except ImportError as error:
        raise InputError(
            'making certificates needs cryptography; in the project, run pip install ".[tls]"'
        ) from error
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; name a new one")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    signer = ec.generate_private_key(ec.SECP256R1())
    authority = _certificate(_AUTHORITY_NAME, signer, signer, days)
    (folder / AUTHORITY).write_bytes(authority.public_bytes(Encoding.PEM))
    for role in ROLES:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = _certificate(f"orchestrator {role}", key, signer, days)
        descriptor = os.open(folder / f"{role}.pem", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            file.write(certificate.public_bytes(Encoding.PEM))


def _certificate(name: str, key: Any, signer: Any, days: int) -> Any:
    from cryptography import x509
    from cryptography.hazmat.primitives.hashes import SHA256

    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    is_authority, now = key is signer, datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    # Python 3.13 verifies strictly, and wants all four extensions.
    issuer_key = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(named(name))
        .issuer_name(named(_AUTHORITY_NAME))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # Machines' clocks differ.
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(issuer_key, critical=False)
        .sign(signer, SHA256())
    )
