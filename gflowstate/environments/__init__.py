"""How states become texts, features and pictures. Heavy libraries load on first use."""
