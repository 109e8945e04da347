"""A large pretrained model, such as BirdNET, as the second opinion on species."""
