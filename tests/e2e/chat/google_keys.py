"""RSA keys, with which Google's own library signs and verifies."""

from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import crypt, jwt

from support.jwt import base64url


@cache
def key(name):
    return Key(name)


class Key:
    def __init__(self, name):
        self.name, self.private = name, rsa.generate_private_key(65537, 2048)
        pem, public = serialization.Encoding.PEM, self.private.public_key()
        self.pem = self.private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.public_pem = public.public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
        modulus = base64url(public.public_numbers().n.to_bytes(256))
        self.jwk = {"kty": "RSA", "alg": "RS256", "use": "sig", "kid": name, "n": modulus, "e": "AQAB"}

    def sign(self, claims, kid=None):
        return jwt.encode(crypt.RSASigner(self.private, kid or self.name), claims).decode()

    def verify(self, token, audience):
        return jwt.decode(token, {self.name: self.public_pem}, audience=audience)
