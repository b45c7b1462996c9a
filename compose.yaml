# A team's hub. See docs/topics/hub.md.
services:
  nexus:
    build: .
    init: true
    restart: unless-stopped
    # The hub does not encrypt, so only this machine reaches it. Put a TLS proxy or a VPN in front.
    ports:
      - "127.0.0.1:8787:8787"
    # ADMIN_API_TOKEN, KEY_ENCRYPTION_SECRET and any other setting.
    env_file:
      - path: .env
        required: false
    # The mapping above needs these two, whatever .env says.
    environment:
      HOST: 0.0.0.0
      PORT: "8787"
    volumes:
      - data:/data

volumes:
  data:
