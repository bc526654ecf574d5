tier: bronze
size: small
